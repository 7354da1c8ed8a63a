//! POSIX timers that send the sampling signal. `exec` deletes them with their pending signals, and
//! `fork` does not copy them.

use std::ffi::{c_int, c_long};
use std::{io, process};

use crate::os::linux::clock::KernelTime;

/// Whom a timer's signal goes to.
#[derive(Clone, Copy, PartialEq)]
pub(super) enum Target {
    Thread(u32),
    /// The thread that is running when it fires.
    Process,
}

/// Who sent a signal. One from a timer of ours stands for some number of its intervals.
#[derive(Clone, Copy)]
pub(super) enum Sender {
    ThreadTimer {
        intervals: u64,
    },
    ProcessTimer {
        intervals: u64,
    },
    /// The kernel, for a timer or a counter of the host's. It does not wait for the thread.
    HostsTimer,
    /// A call such as `raise` or `pthread_kill`.
    Call,
}

/// Their addresses tell our signals from anybody else's, even another copy of this crate's.
static MARKS: [u8; 2] = [0, 1];

fn mark(is_process_wide: bool) -> usize {
    MARKS.as_ptr().addr() + usize::from(is_process_wide)
}

/// The kernel's `sigevent`, whose thread field C libraries hide.
#[repr(C)]
struct Event {
    value: usize,
    signal: c_int,
    notify: c_int,
    tid: u32,
    padding: [u32; 12],
}

/// The start of the kernel's `siginfo_t` for a timer.
#[repr(C)]
struct Info {
    signal_and_error: [c_int; 2],
    code: c_int,
    timer: TimerInfo,
}

#[repr(C)]
struct TimerInfo {
    id: c_int,
    overrun: c_int,
    value: usize,
}

impl Sender {
    /// # Safety
    ///
    /// `info` must be null, or what the kernel gave to a handler.
    pub(super) unsafe fn of(info: *const libc::siginfo_t) -> Self {
        const SI_TIMER: c_int = -2;
        // SAFETY: the caller's promise. The kernel initialises all of it.
        let Some(Info { code, timer, .. }) = (unsafe { info.cast::<Info>().as_ref() }) else {
            return Self::Call;
        };
        let intervals = 1 + timer.overrun.max(0) as u64;
        match *code {
            SI_TIMER if timer.value == mark(false) => Self::ThreadTimer { intervals },
            SI_TIMER if timer.value == mark(true) => Self::ProcessTimer { intervals },
            // The kernel's own codes are positive.
            SI_TIMER | 1.. => Self::HostsTimer,
            _ => Self::Call,
        }
    }

    pub(super) fn is_ours(self) -> bool {
        matches!(self, Self::ThreadTimer { .. } | Self::ProcessTimer { .. })
    }
}

/// All times are nanoseconds of the timer's clock. A signal handler may set one.
pub(super) struct Timer {
    id: c_int,
    interval: u64,
    /// In the child of a `fork`, the id may be that of one of the host's timers.
    process: u32,
}

impl Timer {
    /// A timer that does not run yet.
    pub(super) fn new(
        clock: libc::clockid_t,
        target: Target,
        signal: c_int,
        interval: u64,
    ) -> io::Result<Self> {
        const SIGEV_SIGNAL: c_int = 0;
        const SIGEV_THREAD_ID: c_int = 4;
        let (notify, tid) = match target {
            Target::Thread(tid) => (SIGEV_THREAD_ID, tid),
            Target::Process => (SIGEV_SIGNAL, 0),
        };
        let value = mark(target == Target::Process);
        let event = Event { value, signal, notify, tid, padding: [0; 12] };
        let mut id: c_int = 0;
        // SAFETY: both pointers are valid, with the kernel's layouts.
        if unsafe { libc::syscall(libc::SYS_timer_create, clock as c_long, &event, &mut id) } != 0 {
            return Err(io::Error::last_os_error());
        }
        Ok(Self { id, interval, process: process::id() })
    }

    /// Makes it fire after `delay`, and then at each interval.
    pub(super) fn start_after(&self, delay: u64) {
        self.set(delay.max(1), 0);
    }

    /// Makes it fire when its clock shows `time`, and then at each interval.
    pub(super) fn start_at(&self, time: u64) {
        self.set(time, libc::TIMER_ABSTIME);
    }

    /// Gives the time that was left until it would have fired.
    pub(super) fn stop(&self) -> u64 {
        self.set(0, 0)
    }

    fn set(&self, first: u64, flags: c_int) -> u64 {
        let (new, mut old) =
            ([self.interval, first].map(KernelTime::new), [KernelTime::default(); 2]);
        // SAFETY: both arrays are the kernel's `itimerspec`.
        unsafe {
            libc::syscall(
                libc::SYS_timer_settime,
                self.id as c_long,
                flags as c_long,
                &new,
                &mut old,
            )
        };
        old[1].get()
    }
}

impl Drop for Timer {
    fn drop(&mut self) {
        if self.process == process::id() {
            // SAFETY: the timer is ours.
            unsafe { libc::syscall(libc::SYS_timer_delete, self.id as c_long) };
        }
    }
}
