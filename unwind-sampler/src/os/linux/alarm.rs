//! Lets a signal handler wake the sampler's thread.

use std::ffi::c_long;
use std::sync::atomic::AtomicU32;
use std::sync::atomic::Ordering::SeqCst;
use std::time::Duration;

use super::clock::KernelTime;

const AWAKE: u32 = 0;
const ASLEEP: u32 = 1;
const RUNG: u32 = 2;

/// Only one thread may sleep on it.
#[derive(Default)]
pub(crate) struct Alarm(AtomicU32);

impl Alarm {
    /// Ends the present sleep, or else the next. **A signal handler may call this.**
    pub(crate) fn ring(&self) {
        if self.0.swap(RUNG, SeqCst) == ASLEEP {
            let wake = (libc::FUTEX_WAKE | libc::FUTEX_PRIVATE_FLAG) as c_long;
            // SAFETY: the futex is valid.
            unsafe { libc::syscall(libc::SYS_futex, self.0.as_ptr(), wake, 1 as c_long) };
        }
    }

    /// Says whether it has been rung.
    pub(crate) fn sleep(&self, at_most: Duration) -> bool {
        let was_rung = self.0.swap(ASLEEP, SeqCst) == RUNG;
        if !was_rung {
            let wait = (libc::FUTEX_WAIT | libc::FUTEX_PRIVATE_FLAG) as c_long;
            let timeout = KernelTime::new(at_most.as_nanos() as u64);
            // SAFETY: the futex and the timeout are valid.
            unsafe {
                libc::syscall(libc::SYS_futex, self.0.as_ptr(), wait, ASLEEP as c_long, &timeout)
            };
        }
        self.0.swap(AWAKE, SeqCst) == RUNG || was_rung
    }
}
