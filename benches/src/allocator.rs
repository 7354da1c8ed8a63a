//! The global allocator: it can call a hook at each allocation.

use std::alloc::{GlobalAlloc, Layout, System};
use std::cell::Cell;

thread_local! {
    static HOOK: Cell<Option<*mut dyn FnMut()>> = const { Cell::new(None) };
}

struct TrackingAllocator;

#[global_allocator]
static ALLOCATOR: TrackingAllocator = TrackingAllocator;

fn note_allocation() {
    if let Some(hook) = HOOK.take() {
        // SAFETY: `with_hook` keeps it borrowed, and it is out of the cell while it runs.
        unsafe { (*hook)() };
        HOOK.set(Some(hook));
    }
}

// SAFETY: it leaves the work to `System`, under the same promises from the caller.
unsafe impl GlobalAlloc for TrackingAllocator {
    unsafe fn alloc(&self, layout: Layout) -> *mut u8 {
        note_allocation();
        // SAFETY: see above.
        unsafe { System.alloc(layout) }
    }

    unsafe fn alloc_zeroed(&self, layout: Layout) -> *mut u8 {
        note_allocation();
        // SAFETY: see above.
        unsafe { System.alloc_zeroed(layout) }
    }

    unsafe fn dealloc(&self, pointer: *mut u8, layout: Layout) {
        // SAFETY: see above.
        unsafe { System.dealloc(pointer, layout) }
    }
}

/// Calls `hook` within each allocation that `work` makes.
pub(crate) fn with_hook<T>(hook: &mut dyn FnMut(), work: impl FnOnce() -> T) -> T {
    struct Unhook;
    impl Drop for Unhook {
        fn drop(&mut self) {
            HOOK.set(None);
        }
    }
    let _unhook = Unhook;
    // SAFETY: only the lifetime changes, and `Unhook` drops the pointer before the borrow ends.
    HOOK.set(Some(unsafe { std::mem::transmute::<&mut dyn FnMut(), *mut dyn FnMut()>(hook) }));
    work()
}
