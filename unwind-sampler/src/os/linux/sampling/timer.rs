//! POSIX timers that send the sampling signal. `exec` deletes them with their pending signals, and
//! `fork` does not copy them.

use std::ffi::{c_int, c_long};
use std::time::Duration;
use std::{io, ptr};

/// Whom a timer's signal goes to.
#[derive(Clone, Copy, PartialEq)]
pub(super) enum Target {
    Thread(u32),
    /// The thread that is running when it fires.
    Process,
}

/// Which of our timers sent a signal, and how many intervals it stands for.
#[derive(Clone, Copy)]
pub(super) struct Expiry {
    pub(super) is_process_wide: bool,
    pub(super) intervals: u64,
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

impl Expiry {
    /// `None` for a signal that none of our timers sent.
    ///
    /// # Safety
    ///
    /// `info` must be what the kernel gave to a handler.
    pub(super) unsafe fn of(info: *const libc::siginfo_t) -> Option<Self> {
        const SI_TIMER: c_int = -2;
        // SAFETY: the caller's promise. The kernel initialises all of it.
        let Info { code, timer, .. } = unsafe { info.cast::<Info>().as_ref() }?;
        let is_process_wide = timer.value == mark(true);
        let is_ours = *code == SI_TIMER && (is_process_wide || timer.value == mark(false));
        is_ours.then_some(Self { is_process_wide, intervals: 1 + timer.overrun.max(0) as u64 })
    }
}

pub(super) struct Timer(c_int);

impl Timer {
    pub(super) fn start(
        clock: libc::clockid_t,
        target: Target,
        signal: c_int,
        interval: Duration,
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
        let timer = Self(id);
        // An even spread of phases gives short-lived threads their due on average, and keeps
        // threads from being interrupted all at once.
        let phase = interval * (1 + (tid.wrapping_mul(0x9e37_79b9) >> 24)) / 256;
        let times = [interval, phase].map(|t| [t.as_secs() as c_long, t.subsec_nanos() as c_long]);
        let (id, relative, no_old) = (id as c_long, 0 as c_long, ptr::null_mut::<c_long>());
        // SAFETY: `times` is the kernel's `itimerspec` for this call.
        if unsafe { libc::syscall(libc::SYS_timer_settime, id, relative, &times, no_old) } != 0 {
            return Err(io::Error::last_os_error());
        }
        Ok(timer)
    }
}

impl Drop for Timer {
    fn drop(&mut self) {
        // SAFETY: the timer is ours.
        unsafe { libc::syscall(libc::SYS_timer_delete, self.0 as c_long) };
    }
}
