//! Reads of addresses that may be junk. None keeps a descriptor, which the host could close.

use std::ffi::{c_int, c_long};
use std::ptr;
use std::sync::atomic::AtomicBool;
use std::sync::atomic::Ordering::Relaxed;

use super::errno::{SavedErrno, errno};
use super::probe::is_readable;
use super::thread;
use crate::arch;
use crate::os::page::PAGE;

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
    copy_through_pipe(address, buffer).unwrap_or_else(|| copy_after_probing(address, buffer))
}

/// `None` if the system forbids or lacks the call.
fn copy_by_kernel(address: usize, buffer: &mut [u8]) -> Option<usize> {
    let iov_len = buffer.len().min(usize::MAX - address);
    let to = libc::iovec { iov_base: buffer.as_mut_ptr().cast(), iov_len };
    let from = libc::iovec { iov_base: ptr::without_provenance_mut(address), iov_len };
    // The thread's id, since the process's names nothing once the main thread has exited.
    let (task, one, no_flags) = (thread::tid() as usize, 1usize, 0usize);
    // SAFETY: the kernel writes only to `buffer`, and checks the source.
    let length =
        unsafe { libc::syscall(libc::SYS_process_vm_readv, task, &to, one, &from, one, no_flags) };
    match usize::try_from(length) {
        Ok(length) => Some(length),
        Err(_) if matches!(errno(), libc::ENOSYS | libc::EPERM | libc::EACCES) => None,
        Err(_) => Some(0),
    }
}

/// Second best, since it takes five calls. `None` if no pipe can be had.
fn copy_through_pipe(address: usize, buffer: &mut [u8]) -> Option<usize> {
    let (mut ends, flags) = ([0 as c_int; 2], (libc::O_CLOEXEC | libc::O_NONBLOCK) as c_long);
    // SAFETY: the kernel writes two descriptors. Raw calls are no cancellation points.
    if unsafe { libc::syscall(libc::SYS_pipe2, &mut ends, flags) } != 0 {
        return None;
    }
    let ([outlet, inlet], mut copied) = (ends.map(c_long::from), 0);
    while let Some(rest) = buffer.get_mut(copied..).filter(|rest| !rest.is_empty())
        && let Some(from) = address.checked_add(copied)
    {
        // A write that runs into an unreadable page may fail as a whole.
        let length = rest.len().min(PAGE - from % PAGE);
        // SAFETY: the kernel checks the source, and writes only to the start of `rest`.
        let is_copied = unsafe {
            libc::syscall(libc::SYS_write, inlet, from, length) == length as c_long
                && libc::syscall(libc::SYS_read, outlet, rest.as_mut_ptr(), length)
                    == length as c_long
        };
        if !is_copied {
            break;
        }
        copied += length;
    }
    for end in [inlet, outlet] {
        // SAFETY: the descriptor was opened above.
        unsafe { libc::syscall(libc::SYS_close, end) };
    }
    Some(copied)
}

/// The last resort: another thread could unmap a page between its probe and its loads.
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

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn all_ways_stop_at_an_unreadable_page() {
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
        for copy in
            [read, |at, into: &mut _| copy_through_pipe(at, into).unwrap(), copy_after_probing]
        {
            let mut buffer = [0; 16];
            assert_eq!(copy(edge - 7, &mut buffer), 7);
            assert_eq!(&buffer[..7], b"abcdefg");
            for junk in [0, 1, edge, usize::MAX - 3, usize::MAX] {
                assert_eq!(copy(junk, &mut buffer), 0, "{junk:#x}");
            }
        }
    }
}
