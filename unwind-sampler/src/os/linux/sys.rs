//! Small system calls that a signal handler may make.

use std::ffi::c_int;
use std::mem::MaybeUninit;
use std::ptr;

/// Puts `errno` back when dropped.
pub(crate) struct SavedErrno(c_int);

fn errno_location() -> *mut c_int {
    // SAFETY: this only computes an address within the thread's own data.
    unsafe {
        #[cfg(target_os = "android")]
        return libc::__errno();
        #[cfg(not(target_os = "android"))]
        return libc::__errno_location();
    }
}

pub(crate) fn errno() -> c_int {
    // SAFETY: the location is this thread's.
    unsafe { *errno_location() }
}

impl SavedErrno {
    pub(crate) fn new() -> Self {
        Self(errno())
    }
}

impl Drop for SavedErrno {
    fn drop(&mut self) {
        // SAFETY: the location is this thread's.
        unsafe { *errno_location() = self.0 };
    }
}

/// The current thread, as the C library and the kernel know it. Either name alone gets reused.
#[derive(Clone, Copy)]
pub(crate) struct Identity {
    /// The `pthread_t`, which is the address of the thread's descriptor.
    pub(crate) descriptor: usize,
    pub(crate) tid: u32,
}

impl Identity {
    #[inline]
    pub(crate) fn current() -> Self {
        // SAFETY: the current thread is alive.
        let (descriptor, known) = unsafe {
            let descriptor = libc::pthread_self();
            (descriptor as usize, tid_of(descriptor))
        };
        Self { descriptor, tid: known.unwrap_or_else(tid) }
    }
}

/// Makes no system call: a thread's CPU clock is named after the id in its descriptor.
///
/// # Safety
///
/// The thread must not have been joined, nor have ended detached.
#[inline]
pub(crate) unsafe fn tid_of(thread: libc::pthread_t) -> Option<u32> {
    let mut clock: libc::clockid_t = 0;
    // SAFETY: the caller's promise, and `clock` is valid for the write.
    let is_known = unsafe { libc::pthread_getcpuclockid(thread, &mut clock) } == 0;
    is_known.then_some(!(clock >> 3) as u32)
}

/// The kernel's name for the CPU clock of thread `tid`.
pub(crate) fn cpu_clock(tid: u32) -> libc::clockid_t {
    const PER_THREAD_SCHEDULER_TIME: libc::clockid_t = 6;
    (!tid << 3) as libc::clockid_t | PER_THREAD_SCHEDULER_TIME
}

pub(crate) fn tid() -> u32 {
    // SAFETY: no preconditions.
    unsafe { libc::syscall(libc::SYS_gettid) as u32 }
}

pub(crate) fn pid() -> u32 {
    std::process::id()
}

pub(crate) fn nanoseconds(clock: libc::clockid_t) -> u64 {
    let mut time = MaybeUninit::<libc::timespec>::zeroed();
    // SAFETY: `time` is valid for the write, and is zero if the call fails.
    let time = unsafe {
        libc::clock_gettime(clock, time.as_mut_ptr());
        time.assume_init()
    };
    (time.tv_sec as u64).wrapping_mul(1_000_000_000).wrapping_add(time.tv_nsec as u64)
}

/// The kernel's name for the current thread, padded with zeroes.
pub(crate) fn thread_name() -> [u8; 16] {
    let mut name = [0; 16];
    // SAFETY: the kernel writes at most 16 bytes.
    unsafe { libc::prctl(libc::PR_GET_NAME, name.as_mut_ptr()) };
    name
}

/// A set of signals.
#[derive(Clone, Copy)]
pub(crate) struct Signals(pub(crate) libc::sigset_t);

impl Signals {
    pub(crate) fn none() -> Self {
        // SAFETY: all zeroes are the empty set.
        Self(unsafe { MaybeUninit::zeroed().assume_init() })
    }

    /// Without the signals that the C library keeps for itself: `setuid` waits for every thread to
    /// take one.
    pub(crate) fn all() -> Self {
        let mut set = Self::none();
        // SAFETY: the set is valid for the write.
        unsafe { libc::sigfillset(&mut set.0) };
        set
    }

    pub(crate) fn all_with_reserved() -> Self {
        let mut set = Self::none();
        // SAFETY: a set is an array of bits.
        unsafe { ptr::from_mut(&mut set.0).write_bytes(0xff, 1) };
        set
    }

    pub(crate) fn with(mut self, signal: c_int) -> Self {
        // SAFETY: the set is valid, and a bad number is only an error.
        unsafe { libc::sigaddset(&mut self.0, signal) };
        self
    }

    /// Changes the current thread's mask as `how` says, and returns the old one.
    pub(crate) fn apply(&self, how: c_int) -> Self {
        let mut old = Self::none();
        // SAFETY: both sets are valid.
        unsafe { libc::pthread_sigmask(how, &self.0, ptr::from_mut(&mut old.0)) };
        old
    }
}

/// Blocks even the C library's own signals, which its functions refuse to, until it is dropped.
pub(crate) struct AllSignalsBlocked(u64);

fn set_kernel_mask(mask: u64) -> u64 {
    let (how, mut old) = (libc::SIG_SETMASK as libc::c_long, 0u64);
    // SAFETY: both masks are valid, and have the size that is given.
    unsafe { libc::syscall(libc::SYS_rt_sigprocmask, how, &mask, &mut old, size_of::<u64>()) };
    old
}

impl AllSignalsBlocked {
    pub(crate) fn new() -> Self {
        Self(set_kernel_mask(u64::MAX))
    }
}

impl Drop for AllSignalsBlocked {
    fn drop(&mut self) {
        set_kernel_mask(self.0);
    }
}
