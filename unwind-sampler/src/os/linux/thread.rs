//! Who a thread is. A signal handler may call everything here.

use std::ffi::c_long;

use super::errno::{SavedErrno, errno};

/// The kernel's name for a thread, padded with zeroes.
pub(crate) type KernelName = [u8; 16];

/// The current thread, as the C library and the kernel know it. Either name alone gets reused.
#[derive(Clone, Copy, Default)]
pub(crate) struct Identity {
    /// The `pthread_t`, which is the address of the thread's descriptor.
    pub(crate) descriptor: usize,
    pub(crate) tid: u32,
}

impl Identity {
    /// Makes no system call: a thread's CPU clock is named after the id in its descriptor.
    #[inline]
    pub(crate) fn current() -> Self {
        let mut clock: libc::clockid_t = 0;
        // SAFETY: the current thread is alive, and `clock` is valid for the write.
        let (descriptor, error) = unsafe {
            let descriptor = libc::pthread_self();
            (descriptor as usize, libc::pthread_getcpuclockid(descriptor, &mut clock))
        };
        Self { descriptor, tid: if error == 0 { !(clock >> 3) as u32 } else { tid() } }
    }
}

pub(crate) fn tid() -> u32 {
    // SAFETY: no preconditions.
    unsafe { libc::syscall(libc::SYS_gettid) as u32 }
}

pub(crate) fn kernel_name() -> KernelName {
    let mut name = [0; 16];
    // SAFETY: the kernel writes at most 16 bytes.
    unsafe { libc::prctl(libc::PR_GET_NAME, name.as_mut_ptr()) };
    name
}

/// Whether this process has such a thread. A main thread that has exited still counts.
pub(crate) fn is_alive(tid: u32) -> bool {
    let _errno = SavedErrno::new();
    let (process, thread, no_signal) = (std::process::id() as c_long, tid as c_long, 0 as c_long);
    // SAFETY: signal 0 sends nothing.
    let result = unsafe { libc::syscall(libc::SYS_tgkill, process, thread, no_signal) };
    result == 0 || !matches!(errno(), libc::ESRCH | libc::EINVAL)
}
