//! Starts and stops the signals that make samples.

use std::mem;
use std::sync::Arc;

use super::handler::{RUNNING, on_signal};
use super::new_threads::ThreadFollower;
use super::schedule::{Choice, Schedule};
use super::{fork, signal};
use crate::error::Error;
use crate::os::linux::thread;
use crate::sampler::{Clock, Session};
use crate::sync::wait_briefly_until;
use crate::walk::is_pinned;

/// The handler and the timers of the one running sampler.
pub(crate) struct Interrupts(Arc<Schedule>);

impl Interrupts {
    /// Installs the handler. No timer runs yet.
    pub(crate) fn new(session: Arc<Session>) -> Result<Self, Error> {
        let options = &session.options;
        signal::take_over(options.signal, on_signal)?;
        fork::install_handlers();
        let has_process_timer =
            options.all_threads && options.clock == Clock::Cpu && signals_the_running_thread();
        let schedule = Arc::new(Schedule::new(session, has_process_timer));
        RUNNING.replace(Some(schedule.clone()));
        Ok(Self(schedule))
    }

    /// Starts the timers. It fails if not even the calling thread can have one.
    pub(crate) fn start(&self) -> Result<ThreadFollower, Error> {
        if self.0.session.options.all_threads {
            self.select(thread::tid())?;
        }
        Ok(ThreadFollower::new(self.0.clone()))
    }

    pub(crate) fn select(&self, tid: u32) -> Result<(), Error> {
        let failed = |source| Error::System { action: "start a timer", source };
        self.0.select(tid, 0, Choice::is_selected).map_err(failed)
    }

    pub(crate) fn deselect(&self, tid: u32) {
        self.0.leave_out(tid);
    }

    /// Call it in the process that started them, once the [`ThreadFollower`] has been dropped.
    pub(crate) fn stop(self) {
        RUNNING.replace(None);
        // Handlers that are under way still add their samples, and may set a timer.
        wait_briefly_until(|| !is_pinned(Arc::as_ptr(&self.0)));
        self.0.stop_timers();
        let schedule = Arc::downgrade(&self.0);
        drop(self);
        // Freeing it deletes the timers. A handler that has only just arrived can delay that.
        wait_briefly_until(|| {
            RUNNING.sweep(is_pinned);
            schedule.strong_count() == 0
        });
        signal::give_back();
    }
}

/// Before Linux 6.4, a process-wide timer prefers the main thread even while that sleeps.
fn signals_the_running_thread() -> bool {
    // SAFETY: zeroes are a valid `utsname`, which the call fills in.
    let system = unsafe {
        let mut system: libc::utsname = mem::zeroed();
        libc::uname(&mut system);
        system
    };
    let release: String = system.release.iter().map(|&c| char::from(c.to_ne_bytes()[0])).collect();
    let mut numbers =
        release.split(|c: char| !c.is_ascii_digit()).map(|n| n.parse().unwrap_or(0u32));
    (numbers.next(), numbers.next()) >= (Some(6), Some(4))
}
