//! Reads of addresses that may be junk. None uses a descriptor, which the host could close.

use std::ffi::c_long;
use std::ptr;
use std::sync::atomic::Ordering::Relaxed;
use std::sync::atomic::{AtomicBool, AtomicU32, AtomicUsize};

use super::errno::{SavedErrno, errno};
use super::thread;
use crate::arch;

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

/// The `N` bytes at `address`, if they can all be read.
pub(crate) fn read_array<const N: usize>(address: usize) -> Option<[u8; N]> {
    let mut bytes = [0; N];
    (read(address, &mut bytes) == N).then_some(bytes)
}

/// The start of `buffer`, filled with as much as can be read at `address`.
pub(crate) fn read_into(address: usize, buffer: &mut [u8]) -> &[u8] {
    let length = read(address, buffer);
    buffer.get(..length).unwrap_or_default()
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

/// Whether the page of `address` is readable now.
pub(super) fn is_readable(address: usize) -> bool {
    const UNTESTED: usize = usize::MAX;
    const PROBES: [Probe; 2] = [probe_by_signal_mask, probe_by_futex];
    static WORKING_PROBE: AtomicUsize = AtomicUsize::new(UNTESTED);

    let _errno = SavedErrno::new();
    if WORKING_PROBE.load(Relaxed) == UNTESTED {
        WORKING_PROBE.store(first_that_works(&PROBES).unwrap_or(PROBES.len()), Relaxed);
    }
    PROBES.get(WORKING_PROBE.load(Relaxed)).is_some_and(|probe| probe(address & !(PAGE - 1)))
}

/// A system call that reads a word at the address, changes nothing, and says whether it could.
type Probe = fn(usize) -> bool;

/// Each probe relies on the order of the kernel's checks, which an emulator need not keep: before
/// version 7, qemu passes every page in the first. So each is tried on a good page and a bad one.
fn first_that_works(probes: &[Probe]) -> Option<usize> {
    static GOOD: u64 = 0;
    const BAD: usize = usize::MAX - (PAGE - 1);
    probes.iter().position(|probe| probe((&raw const GOOD).addr()) && !probe(BAD))
}

/// The kernel reads a new signal mask before it looks at what to do with it.
fn probe_by_signal_mask(address: usize) -> bool {
    const INVALID_REQUEST: isize = -1;
    const MASK_BYTES: usize = 8;
    // SAFETY: the kernel checks the address, and refuses the request either way.
    let result = unsafe {
        libc::syscall(libc::SYS_rt_sigprocmask, INVALID_REQUEST, address, 0usize, MASK_BYTES)
    };
    result == -1 && errno() == libc::EINVAL
}

/// The kernel compares a futex with a value before it wakes and moves none of its waiters.
fn probe_by_futex(address: usize) -> bool {
    static NOBODY: AtomicU32 = AtomicU32::new(0);
    let request = (libc::FUTEX_CMP_REQUEUE | libc::FUTEX_PRIVATE_FLAG) as c_long;
    // SAFETY: the kernel checks the address, and is asked to touch no waiter.
    let result = unsafe {
        libc::syscall(libc::SYS_futex, address, request, 0usize, 0usize, NOBODY.as_ptr(), 0usize)
    };
    result == 0 || errno() == libc::EAGAIN
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_probe_that_passes_or_fails_every_page_is_not_used() {
        assert_eq!(first_that_works(&[|_| true, |_| false, probe_by_futex]), Some(2));
        assert_eq!(first_that_works(&[probe_by_signal_mask]), Some(0));
    }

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
