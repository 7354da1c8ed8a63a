//! The current thread's signal mask.

use std::ptr;

/// Blocks every signal in the current thread until it is dropped.
pub(crate) struct AllSignalsBlocked(libc::sigset_t);

impl AllSignalsBlocked {
    pub(crate) fn new() -> Self {
        let mut before = 0;
        // SAFETY: both sets are valid. A set is one word, with a bit for each signal.
        unsafe { libc::pthread_sigmask(libc::SIG_BLOCK, &!0, &mut before) };
        Self(before)
    }
}

impl Drop for AllSignalsBlocked {
    fn drop(&mut self) {
        // SAFETY: the set is valid.
        unsafe { libc::pthread_sigmask(libc::SIG_SETMASK, &self.0, ptr::null_mut()) };
    }
}
