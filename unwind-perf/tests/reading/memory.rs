use std::alloc::{GlobalAlloc, Layout, System};
use std::cell::Cell;

use unwind_perf::Recording;

use crate::builder::Builder;
use crate::replay;

thread_local! {
    /// This thread's heap now, and at its largest.
    static HEAP: Cell<(isize, isize)> = const { Cell::new((0, 0)) };
}

struct Counting;

fn count(change: isize) {
    let (now, peak) = HEAP.get();
    HEAP.set((now + change, peak.max(now + change)));
}

// SAFETY: every call is passed on to the system's allocator unchanged.
unsafe impl GlobalAlloc for Counting {
    unsafe fn alloc(&self, layout: Layout) -> *mut u8 {
        count(layout.size() as isize);
        // SAFETY: the caller upholds the same contract.
        unsafe { System.alloc(layout) }
    }

    unsafe fn dealloc(&self, pointer: *mut u8, layout: Layout) {
        count(-(layout.size() as isize));
        // SAFETY: as above.
        unsafe { System.dealloc(pointer, layout) }
    }
}

#[global_allocator]
static ALLOCATOR: Counting = Counting;

/// Each sample is of a new process, which then exits.
fn peak_heap(samples: u32) -> isize {
    let mut builder = Builder::new();
    for pid in 1..=samples {
        let time = u64::from(pid);
        builder.exec(time, pid, b"a").map(time, pid, 0x1000, "/no/a");
        builder.sample(time, pid, pid, &[0x1010]).exit(time, pid, pid).round();
    }
    peak_heap_of(&builder, samples)
}

fn peak_heap_of(builder: &Builder, samples: u32) -> isize {
    let recording = Recording::from_bytes(builder.file()).unwrap();
    HEAP.set((0, 0));
    assert_eq!(replay(recording, |_, _| ()).0.len(), samples as usize);
    HEAP.get().1
}

#[test]
fn the_heap_grows_with_neither_samples_nor_exited_processes() {
    let (small, large) = (peak_heap(2_000), peak_heap(20_000));
    assert!(large < small + small / 4, "{small} bytes, then {large}");
}

#[test]
fn a_fork_does_not_copy_its_parents_mappings() {
    let mut builder = Builder::new();
    for page in 0..4000 {
        builder.map(1, 7, 0x2000 * page, "//anon");
    }
    for child in 100..300 {
        builder.fork(2, 7, child, child).map(2, 7, 0x2000 * u64::from(4000 + child), "//anon");
    }
    // Copies would take over 30 MB.
    let peak = peak_heap_of(&builder, 0);
    assert!(peak < 12 << 20, "{peak}");
}
