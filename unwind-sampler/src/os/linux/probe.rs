//! Asks the kernel whether a page can be read, without copying it.

use std::ffi::c_long;
use std::sync::atomic::Ordering::Relaxed;
use std::sync::atomic::{AtomicU32, AtomicUsize};

use super::errno::{SavedErrno, errno};
use crate::os::page::PAGE;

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
}
