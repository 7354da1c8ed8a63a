//! Memory straight from the system.

use std::ptr::{self, NonNull};
use std::thread;

use windows_sys::Win32::System::Memory::{
    MEM_COMMIT, MEM_RELEASE, MEM_RESERVE, PAGE_READWRITE, VirtualAlloc, VirtualFree,
};

/// Zeroed bytes that do not come from the host's allocator. There are none if memory has run out.
pub(crate) struct Pages(NonNull<[u8]>);

// SAFETY: it owns its bytes, as a box does.
unsafe impl Send for Pages {}

impl Pages {
    pub(crate) fn new(size: usize) -> Self {
        // SAFETY: a new allocation, wherever there is room.
        let start =
            unsafe { VirtualAlloc(ptr::null(), size, MEM_RESERVE | MEM_COMMIT, PAGE_READWRITE) };
        let (start, size) =
            NonNull::new(start.cast()).map_or((NonNull::dangling(), 0), |it| (it, size));
        Self(NonNull::slice_from_raw_parts(start, size))
    }

    pub(crate) fn bytes(&mut self) -> &mut [u8] {
        // SAFETY: the allocation is this value's alone.
        unsafe { self.0.as_mut() }
    }

    /// For an owner that lends out separate parts.
    pub(crate) fn as_ptr(&self) -> *mut [u8] {
        self.0.as_ptr()
    }
}

impl Drop for Pages {
    fn drop(&mut self) {
        if !self.0.is_empty() {
            // SAFETY: the allocation is this value's alone.
            unsafe { VirtualFree(self.0.as_ptr().cast(), 0, MEM_RELEASE) };
        }
    }
}

/// There is none: stack probes and exceptions rely on SP being in the stack that the system knows.
pub(crate) enum SpareStack {}

impl SpareStack {
    pub(crate) const BYTES: usize = 0;

    pub(crate) fn new() -> Option<Self> {
        None
    }

    /// Runs `work` on a new thread's stack, and says whether it could.
    pub(crate) fn run_once(work: &mut (impl FnMut() + Send)) -> bool {
        thread::scope(|scope| {
            thread::Builder::new().stack_size(2 << 20).spawn_scoped(scope, work).is_ok()
        })
    }

    pub(crate) unsafe fn run(&self, _: &mut impl FnMut()) {
        match *self {}
    }
}

/// What running on a spare stack would need.
pub(crate) struct AllSignalsBlocked;

impl AllSignalsBlocked {
    pub(crate) fn new() -> Self {
        Self
    }
}
