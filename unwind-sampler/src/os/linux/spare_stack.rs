//! Stacks for walks to work on, since an alternate stack or a fiber's may be nearly full.

use std::{io, ptr};

/// Unoptimised instruction decoders have enormous frames. Only what is touched takes memory.
const STACK_BYTES: usize = if usize::BITS > 32 { 2 << 20 } else { 1 << 20 } - GUARD_BYTES;
/// At least a page, whatever the page size.
const GUARD_BYTES: usize = 64 << 10;

/// A stack with a guard below it. It is never unmapped.
#[derive(Clone, Copy)]
pub(crate) struct SpareStack {
    top: usize,
}

impl SpareStack {
    pub(crate) fn new() -> io::Result<Self> {
        let flags = libc::MAP_PRIVATE | libc::MAP_ANONYMOUS | libc::MAP_NORESERVE;
        let (size, access) = (GUARD_BYTES + STACK_BYTES, libc::PROT_READ | libc::PROT_WRITE);
        // SAFETY: a new mapping, wherever there is room, of which the low end is then closed.
        unsafe {
            let start = libc::mmap(ptr::null_mut(), size, access, flags, -1, 0);
            if start == libc::MAP_FAILED || libc::mprotect(start, GUARD_BYTES, libc::PROT_NONE) != 0
            {
                return Err(io::Error::last_os_error());
            }
            Ok(Self { top: start.expose_provenance() + size })
        }
    }

    pub(crate) fn top(self) -> *mut u8 {
        ptr::with_exposed_provenance_mut(self.top)
    }
}
