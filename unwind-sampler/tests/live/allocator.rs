//! An allocator that counts, and that can be locked as jemalloc locks itself for a `fork`.

#![allow(dead_code, reason = "the soak's library only locks it")]

use std::alloc::{GlobalAlloc, Layout, System};
use std::cell::Cell;
use std::sync::atomic::{AtomicBool, AtomicUsize, Ordering::Relaxed};

/// While it is set, every thread that allocates or frees waits.
pub(crate) static IS_LOCKED: AtomicBool = AtomicBool::new(false);

fn enter() {
    ALLOCATOR_CALLS.set(ALLOCATOR_CALLS.get() + 1);
    while IS_LOCKED.load(Relaxed) {
        std::thread::yield_now();
    }
}

thread_local! {
    static ALLOCATOR_CALLS: Cell<usize> = const { Cell::new(0) };
}

static HEAP_BYTES: AtomicUsize = AtomicUsize::new(0);

pub(crate) fn heap_bytes() -> usize {
    HEAP_BYTES.load(Relaxed)
}

struct Counting;

unsafe impl GlobalAlloc for Counting {
    unsafe fn alloc(&self, layout: Layout) -> *mut u8 {
        enter();
        HEAP_BYTES.fetch_add(layout.size(), Relaxed);
        unsafe { System.alloc(layout) }
    }

    unsafe fn dealloc(&self, pointer: *mut u8, layout: Layout) {
        enter();
        HEAP_BYTES.fetch_sub(layout.size(), Relaxed);
        unsafe { System.dealloc(pointer, layout) }
    }
}

#[global_allocator]
static ALLOCATOR: Counting = Counting;

/// How often `work` allocates or frees on this thread.
pub(crate) fn allocator_calls(work: impl FnOnce()) -> usize {
    let before = ALLOCATOR_CALLS.get();
    work();
    ALLOCATOR_CALLS.get() - before
}
