//! Signal masks, as the kernel has them.
//!
//! The C library's functions would not do. They refuse to block its own signals, and on 32-bit
//! Android their sets lack the real-time signals, so restoring a mask would unblock those.

use std::ffi::{c_int, c_long};
use std::ptr;

/// One bit for each of the signals 1 to 64.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(super) struct SignalMask(pub(super) u64);

impl SignalMask {
    pub(super) const ALL: Self = Self(u64::MAX);

    /// Whether the C library's `sigset_t` has room for every signal.
    pub(super) const FITS_IN_C_SET: bool = size_of::<libc::sigset_t>() >= size_of::<Self>();

    pub(super) fn only(signal: c_int) -> Self {
        Self(1u64.checked_shl(signal.wrapping_sub(1) as u32).unwrap_or(0))
    }

    /// All but the signals that the C library keeps for itself: `setuid` waits for every thread to
    /// take one of those.
    pub(super) fn all_of_the_hosts() -> Self {
        const FIRST_REAL_TIME_SIGNAL: c_int = 32;
        let reserved = FIRST_REAL_TIME_SIGNAL..libc::SIGRTMIN();
        Self(reserved.fold(u64::MAX, |mask, signal| mask & !Self::only(signal).0))
    }

    pub(super) fn from_c_set(set: &libc::sigset_t) -> Self {
        let mut bytes = [0; 8];
        let length = size_of_val(set).min(bytes.len());
        // SAFETY: a set is an array of bits, in the kernel's order on a little-endian machine.
        unsafe { bytes.as_mut_ptr().copy_from(ptr::from_ref(set).cast(), length) };
        Self(u64::from_le_bytes(bytes))
    }

    pub(super) fn with(self, other: Self) -> Self {
        Self(self.0 | other.0)
    }

    pub(super) fn overlaps(self, other: Self) -> bool {
        self.0 & other.0 != 0
    }

    /// Blocks these signals in the current thread too, and gives the mask from before.
    pub(super) fn block(self) -> Self {
        self.apply(libc::SIG_BLOCK)
    }

    pub(super) fn unblock(self) {
        self.apply(libc::SIG_UNBLOCK);
    }

    /// Makes this the current thread's whole mask.
    pub(super) fn install(self) {
        self.apply(libc::SIG_SETMASK);
    }

    fn apply(self, how: c_int) -> Self {
        let (how, mut old) = (how as c_long, 0u64);
        // SAFETY: both masks are valid, and have the size that is given.
        unsafe {
            libc::syscall(libc::SYS_rt_sigprocmask, how, &self.0, &mut old, size_of::<u64>())
        };
        Self(old)
    }
}

/// Blocks every signal in the current thread, even the C library's own, until it is dropped.
pub(crate) struct AllSignalsBlocked(SignalMask);

impl AllSignalsBlocked {
    pub(crate) fn new() -> Self {
        Self(SignalMask::ALL.block())
    }
}

impl Drop for AllSignalsBlocked {
    fn drop(&mut self) {
        self.0.install();
    }
}
