//! Clocks, in nanoseconds. A signal handler may read them.

use std::ffi::c_long;
use std::mem::MaybeUninit;

const SECOND: u64 = 1_000_000_000;

/// The monotonic clock, by which samples are timed.
pub(crate) fn now() -> u64 {
    read(libc::CLOCK_MONOTONIC)
}

/// The CPU time of the current thread.
pub(crate) fn own_cpu_time() -> u64 {
    read(libc::CLOCK_THREAD_CPUTIME_ID)
}

/// The kernel's name for the CPU clock of thread `tid`.
pub(super) fn cpu_clock(tid: u32) -> libc::clockid_t {
    const PER_THREAD_SCHEDULER_TIME: libc::clockid_t = 6;
    (!tid << 3) as libc::clockid_t | PER_THREAD_SCHEDULER_TIME
}

/// Gives 0 for a clock that does not exist.
pub(super) fn read(clock: libc::clockid_t) -> u64 {
    let mut time = MaybeUninit::<libc::timespec>::zeroed();
    // SAFETY: `time` is valid for the write, and is zero if the call fails.
    let time = unsafe {
        libc::clock_gettime(clock, time.as_mut_ptr());
        time.assume_init()
    };
    (time.tv_sec as u64).wrapping_mul(SECOND).wrapping_add(time.tv_nsec as u64)
}

/// A time as raw system calls take it. A C library's `timespec` may have wider fields.
#[derive(Clone, Copy, Default)]
#[repr(C)]
pub(super) struct KernelTime {
    seconds: c_long,
    nanoseconds: c_long,
}

impl KernelTime {
    pub(super) fn new(nanoseconds: u64) -> Self {
        Self {
            seconds: (nanoseconds / SECOND) as c_long,
            nanoseconds: (nanoseconds % SECOND) as c_long,
        }
    }

    pub(super) fn get(self) -> u64 {
        (self.seconds as u64).wrapping_mul(SECOND).wrapping_add(self.nanoseconds as u64)
    }
}
