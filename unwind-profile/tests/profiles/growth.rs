//! The heap grows with distinct stacks, and not with samples.

use std::alloc::{GlobalAlloc, Layout, System};
use std::cell::Cell;

use unwind_core::FileAddress;
use unwind_process::Module;
use unwind_profile::{Profile, Sample, StackFrame};

use crate::samples::label;

thread_local!(static HEAP: Cell<isize> = const { Cell::new(0) });

struct MeasuringAllocator;

// SAFETY: every call is passed on to the system's allocator.
unsafe impl GlobalAlloc for MeasuringAllocator {
    unsafe fn alloc(&self, layout: Layout) -> *mut u8 {
        HEAP.set(HEAP.get() + layout.size() as isize);
        // SAFETY: the caller's promises hold for this call too.
        unsafe { System.alloc(layout) }
    }

    unsafe fn dealloc(&self, pointer: *mut u8, layout: Layout) {
        HEAP.set(HEAP.get() - layout.size() as isize);
        // SAFETY: as above.
        unsafe { System.dealloc(pointer, layout) }
    }
}

#[global_allocator]
static ALLOCATOR: MeasuringAllocator = MeasuringAllocator;

#[test]
fn repeated_stacks_cost_nothing_but_the_timeline() {
    let library = Module::missing("lib", None);
    let native = |address| StackFrame::native(&library, FileAddress::new(address));
    for (timeline, bytes_a_sample) in [(false, 0), (true, 24)] {
        let mut profile = Profile::new("").with_timeline(timeline);
        let mut heap_after = |samples: std::ops::Range<u64>| {
            for n in samples {
                profile.add_sample(
                    Sample::new(1, 1, "main").at(n),
                    [native(n % 8), label("x"), native(n % 64)],
                );
            }
            HEAP.get()
        };
        let before = heap_after(0..1024);
        assert_eq!(heap_after(1024..16_384) - before, bytes_a_sample * (16_384 - 1024));
    }
}
