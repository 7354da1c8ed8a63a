//! What a signal handler does must not allocate; and an allocator may push labels.

use std::alloc::{GlobalAlloc, Layout, System};
use std::cell::Cell;

use stack_merge::{JitFrame, JitFunction, LabelStack, Merge, label};
use unwind_core::Stop;

use crate::call;

thread_local!(static ALLOCATIONS: Cell<usize> = const { Cell::new(0) });

struct Counting;

// SAFETY: every call is passed on to the system's allocator.
unsafe impl GlobalAlloc for Counting {
    unsafe fn alloc(&self, layout: Layout) -> *mut u8 {
        #[cfg(all(feature = "std", target_os = "linux"))]
        if layout.size() == LABELLED_SIZE {
            label!("allocating");
        }
        ALLOCATIONS.set(ALLOCATIONS.get() + 1);
        // SAFETY: the caller's promises hold for this call too.
        unsafe { System.alloc(layout) }
    }

    unsafe fn dealloc(&self, pointer: *mut u8, layout: Layout) {
        // SAFETY: as above.
        unsafe { System.dealloc(pointer, layout) }
    }
}

#[global_allocator]
static ALLOCATOR: Counting = Counting;

#[test]
fn pushing_copying_and_merging_allocate_nothing() {
    let stack = LabelStack::new();
    let frames = [call('b', 0x100), call('A', 0x200), call('a', 0x300)];
    let engine = [JitFrame::new(JitFunction::from_perf_name("JS:*f /a.js:1:1"), 0x208)];
    let (mut buffer, code) = ([0; 256], 0x40..0x50);

    let before = ALLOCATIONS.get();
    label!(in stack, "x", text: "y");
    let merge = Merge::new(&frames, Stop::Complete).labels(stack.labels(&mut buffer));
    assert_eq!(merge.jit_frames(&engine, &code).count(), 4);
    assert_eq!(ALLOCATIONS.get(), before);
}

#[cfg(all(feature = "std", target_os = "linux"))]
const LABELLED_SIZE: usize = 12_345;

#[cfg(all(feature = "std", target_os = "linux"))]
#[test]
fn a_threads_first_label_may_be_its_allocators() {
    let thread = std::thread::spawn(|| {
        std::hint::black_box(Vec::<u8>::with_capacity(LABELLED_SIZE));
        stack_merge::LabelReader::find_current().is_some()
    });
    assert!(thread.join().unwrap());
}
