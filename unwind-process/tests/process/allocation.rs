//! Walks allocate nothing, the first one included.

use std::alloc::{GlobalAlloc, Layout, System};
use std::cell::Cell;
use std::process::Command;

use unwind_core::{Frame, StackSlice};
use unwind_process::{Loader, Workspace};

use crate::program::{Dump, Native, Program};

thread_local!(static CALLS: Cell<usize> = const { Cell::new(0) });

struct Counting;

// SAFETY: it leaves the work to `System`.
unsafe impl GlobalAlloc for Counting {
    unsafe fn alloc(&self, layout: Layout) -> *mut u8 {
        CALLS.set(CALLS.get() + 1);
        // SAFETY: the caller's promises are the same.
        unsafe { System.alloc(layout) }
    }

    unsafe fn dealloc(&self, pointer: *mut u8, layout: Layout) {
        CALLS.set(CALLS.get() + 1);
        // SAFETY: the caller's promises are the same.
        unsafe { System.dealloc(pointer, layout) }
    }
}

#[global_allocator]
static ALLOCATOR: Counting = Counting;

#[test]
fn walks_allocate_nothing() {
    // With `.eh_frame`, with `.debug_frame` and with no tables; each through a signal frame.
    let no_tables = "cc -fno-asynchronous-unwind-tables -fno-unwind-tables";
    for compiler in ["cc", &format!("{no_tables} -g"), no_tables] {
        let program = Program::build(compiler);
        let dump = Dump::<Native>::of(Command::new(&program.path).arg("signal"));
        let (space, mut workspace) = (dump.space(&Loader::new()), Workspace::new());
        let stack = StackSlice::new(dump.registers.sp(), &dump.stack);
        let mut buffer = [Frame::default(); 32];

        let before = CALLS.get();
        let stops = [(); 2]
            .map(|()| space.walk(&stack, &dump.registers, &mut workspace).fill(&mut buffer).1);
        let mut walk = space.walk(&stack, &dump.registers, &mut workspace);
        while walk.next().is_some() {
            walk.registers();
        }
        assert_eq!(CALLS.get(), before, "{compiler}");
        assert!(
            before > 0 && (compiler == no_tables || stops.iter().all(|stop| stop.is_complete()))
        );
    }
}
