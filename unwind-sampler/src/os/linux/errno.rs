//! `errno`, which a signal handler must leave as it found it.

use std::ffi::c_int;

fn location() -> *mut c_int {
    // SAFETY: this only computes an address within the thread's own data.
    unsafe {
        #[cfg(target_os = "android")]
        return libc::__errno();
        #[cfg(not(target_os = "android"))]
        return libc::__errno_location();
    }
}

pub(super) fn errno() -> c_int {
    // SAFETY: the location is this thread's.
    unsafe { *location() }
}

/// Puts `errno` back when dropped.
pub(super) struct SavedErrno(c_int);

impl SavedErrno {
    pub(super) fn new() -> Self {
        Self(errno())
    }
}

impl Drop for SavedErrno {
    fn drop(&mut self) {
        // SAFETY: the location is this thread's.
        unsafe { *location() = self.0 };
    }
}
