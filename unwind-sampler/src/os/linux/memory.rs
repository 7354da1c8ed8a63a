//! Reads of addresses that may be junk. None uses a descriptor, which the host could close.

use std::ptr;
use std::sync::atomic::{AtomicBool, Ordering::Relaxed};

use crate::arch;
use crate::sys::{self, SavedErrno};

/// No page is smaller.
pub(crate) const PAGE: usize = 4096;

static KERNEL_COPIES: AtomicBool = AtomicBool::new(true);

/// Fills `buffer` from `address`, and returns how many bytes came before the first unreadable page.
pub(crate) fn read(address: usize, buffer: &mut [u8]) -> usize {
    let _errno = SavedErrno::new();
    if KERNEL_COPIES.load(Relaxed) {
        match copy_by_kernel(address, buffer) {
            Some(length) => return length,
            None => KERNEL_COPIES.store(false, Relaxed),
        }
    }
    copy_after_probing(address, buffer)
}

/// `None` if the system forbids or lacks the call.
fn copy_by_kernel(address: usize, buffer: &mut [u8]) -> Option<usize> {
    let iov_len = buffer.len().min(usize::MAX - address);
    let to = libc::iovec { iov_base: buffer.as_mut_ptr().cast(), iov_len };
    let from = libc::iovec { iov_base: ptr::without_provenance_mut(address), iov_len };
    // The thread's id, since the process's names nothing once the main thread has exited.
    let (task, one, no_flags) = (sys::tid() as usize, 1usize, 0usize);
    // SAFETY: the kernel writes only to `buffer`, and checks the source.
    let length =
        unsafe { libc::syscall(libc::SYS_process_vm_readv, task, &to, one, &from, one, no_flags) };
    match usize::try_from(length) {
        Ok(length) => Some(length),
        Err(_) if matches!(sys::errno(), libc::ENOSYS | libc::EPERM | libc::EACCES) => None,
        Err(_) => Some(0),
    }
}

/// Second best: another thread could unmap a page between its probe and its loads.
fn copy_after_probing(address: usize, buffer: &mut [u8]) -> usize {
    let (mut word, length) = ([0; 4], buffer.len().min(usize::MAX - address));
    for (offset, byte) in buffer.iter_mut().take(length).enumerate() {
        let at = address + offset;
        if (offset == 0 || at.is_multiple_of(PAGE)) && !is_readable(at) {
            return offset;
        }
        if offset == 0 || at.is_multiple_of(4) {
            // SAFETY: an aligned word lies within the page that was just found readable.
            word = unsafe { arch::load_u32(at & !3) }.to_le_bytes();
        }
        *byte = word[at % 4];
    }
    length
}

/// Whether the page of `address` is readable now. The kernel reads a new signal mask before it
/// looks at what to do with it, so an invalid request tells without changing anything.
pub(crate) fn is_readable(address: usize) -> bool {
    const INVALID_REQUEST: isize = -1;
    const MASK_BYTES: usize = 8;
    let _errno = SavedErrno::new();
    let page = address & !(PAGE - 1);
    // SAFETY: the kernel checks the address, and refuses the request either way.
    let result = unsafe {
        libc::syscall(libc::SYS_rt_sigprocmask, INVALID_REQUEST, page, 0usize, MASK_BYTES)
    };
    result == -1 && sys::errno() == libc::EINVAL
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn both_ways_stop_at_an_unreadable_page() {
        const SIZE: usize = 64 << 10;
        // SAFETY: a fresh mapping, of which the second half is then closed.
        let edge = unsafe {
            let (access, flags) = (libc::PROT_READ | libc::PROT_WRITE, libc::MAP_PRIVATE);
            let start =
                libc::mmap(ptr::null_mut(), 2 * SIZE, access, flags | libc::MAP_ANONYMOUS, -1, 0);
            let edge = start.cast::<u8>().add(SIZE);
            edge.sub(7).copy_from(b"abcdefg".as_ptr(), 7);
            assert_eq!(libc::mprotect(edge.cast(), SIZE, libc::PROT_NONE), 0);
            edge.addr()
        };
        for copy in [read, copy_after_probing] {
            let mut buffer = [0; 16];
            assert_eq!(copy(edge - 7, &mut buffer), 7);
            assert_eq!(&buffer[..7], b"abcdefg");
            for junk in [0, 1, edge, usize::MAX - 3, usize::MAX] {
                assert_eq!(copy(junk, &mut buffer), 0, "{junk:#x}");
            }
        }
    }
}
