//! Memory straight from the kernel, of which only what is touched is ever paid for.

use std::ptr::{self, NonNull};

use crate::arch;

/// Zeroed bytes that do not come from the host's allocator. There are none if memory has run out.
pub(crate) struct Pages(NonNull<[u8]>);

// SAFETY: it owns its bytes, as a box does.
unsafe impl Send for Pages {}

impl Pages {
    pub(crate) fn new(size: usize) -> Self {
        let flags = libc::MAP_PRIVATE | libc::MAP_ANONYMOUS | libc::MAP_NORESERVE;
        let access = libc::PROT_READ | libc::PROT_WRITE;
        // SAFETY: a new mapping, wherever there is room.
        let start = unsafe { libc::mmap(ptr::null_mut(), size, access, flags, -1, 0) };
        Self(match NonNull::new(start.cast()).filter(|_| start != libc::MAP_FAILED) {
            Some(start) => NonNull::slice_from_raw_parts(start, size),
            None => NonNull::slice_from_raw_parts(NonNull::dangling(), 0),
        })
    }

    pub(crate) fn bytes(&mut self) -> &mut [u8] {
        // SAFETY: the mapping is this value's alone.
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
            // SAFETY: the mapping is this value's alone.
            unsafe { libc::munmap(self.0.as_ptr().cast(), self.0.len()) };
        }
    }
}

/// A stack for walks to work on, since an alternate stack or a fiber's may be nearly full.
pub(crate) struct SpareStack(Pages);

impl SpareStack {
    /// Unoptimised instruction decoders have enormous frames.
    pub(crate) const BYTES: usize = if usize::BITS > 32 { 2 << 20 } else { 1 << 20 };
    /// At least a page, whatever the page size.
    const GUARD_BYTES: usize = 64 << 10;

    pub(crate) fn new() -> Option<Self> {
        let pages = Some(Pages::new(Self::BYTES)).filter(|pages| !pages.0.is_empty())?;
        // SAFETY: this closes the low end of the new mapping, which is never borrowed as bytes.
        let result =
            unsafe { libc::mprotect(pages.as_ptr().cast(), Self::GUARD_BYTES, libc::PROT_NONE) };
        (result == 0).then_some(Self(pages))
    }

    /// Runs `work` on a new one, and says whether it could. A panic in it aborts.
    pub(crate) fn run_once(work: &mut impl FnMut()) -> bool {
        // SAFETY: the stack is new.
        Self::new().map(|stack| unsafe { stack.run(work) }).is_some()
    }

    /// # Safety
    ///
    /// Nothing else may use this stack meanwhile. A panic in `work` aborts.
    #[inline(always)]
    pub(crate) unsafe fn run(&self, work: &mut impl FnMut()) {
        // SAFETY: the caller's promise, and the stack's top is the end of the mapping.
        unsafe { arch::on_stack(self.0.as_ptr().cast::<u8>().add(Self::BYTES), work) }
    }
}
