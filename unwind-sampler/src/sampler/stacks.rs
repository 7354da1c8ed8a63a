//! Stacks for the handler to work on, since the one that a signal arrives on may be nearly full.

use std::ptr;

use crate::Error;

/// Unoptimised code and users' unwinders need room. Only what is touched takes memory.
const STACK_BYTES: usize = 192 << 10;
/// At least a page, whatever the page size.
const GUARD_BYTES: usize = 64 << 10;
const STRIDE: usize = GUARD_BYTES + STACK_BYTES;

pub(super) struct Stacks {
    start: usize,
    count: usize,
}

impl Stacks {
    pub(super) fn new(count: usize) -> Result<Self, Error> {
        let flags = libc::MAP_PRIVATE | libc::MAP_ANONYMOUS | libc::MAP_NORESERVE;
        let failed = || Error::last("map the handler's stacks");
        // SAFETY: a new mapping, wherever there is room.
        let start =
            unsafe { libc::mmap(ptr::null_mut(), count * STRIDE, libc::PROT_NONE, flags, -1, 0) };
        if start == libc::MAP_FAILED {
            return Err(failed());
        }
        let stacks = Self { start: start.expose_provenance(), count };
        for top in (0..count).filter_map(|index| stacks.top(index)) {
            let (bottom, access) =
                (top.wrapping_sub(STACK_BYTES), libc::PROT_READ | libc::PROT_WRITE);
            // SAFETY: the range lies within the new mapping.
            if unsafe { libc::mprotect(bottom.cast(), STACK_BYTES, access) } != 0 {
                return Err(failed());
            }
        }
        Ok(stacks)
    }

    pub(super) fn top(&self, index: usize) -> Option<*mut u8> {
        let top = || ptr::with_exposed_provenance_mut(self.start + (index + 1) * STRIDE);
        (index < self.count).then(top)
    }
}

impl Drop for Stacks {
    fn drop(&mut self) {
        // SAFETY: a handler runs on one of these only while it keeps the session alive.
        unsafe { libc::munmap(ptr::with_exposed_provenance_mut(self.start), self.count * STRIDE) };
    }
}
