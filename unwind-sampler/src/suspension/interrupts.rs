//! The user's side of a running sampler: which threads are to be sampled.

use std::sync::Arc;
use std::sync::atomic::AtomicU32;
use std::sync::atomic::Ordering::SeqCst;
use std::{io, process};

use super::follower::{Choices, ThreadFollower};
use crate::error::Error;
use crate::os::is_thread_alive;
use crate::sampler::{Clock, Session};

/// The process in which a sampler runs, or 0. The child of a `fork` may start its own.
static RUNNING_IN: AtomicU32 = AtomicU32::new(0);

pub(crate) struct Interrupts {
    session: Arc<Session>,
    choices: Arc<Choices>,
}

impl Interrupts {
    pub(crate) fn new(session: Arc<Session>) -> Result<Self, Error> {
        if session.options.clock == Clock::External {
            let source =
                io::Error::new(io::ErrorKind::Unsupported, "that needs the signals of Linux");
            return Err(Error::System { action: "sample by an external clock", source });
        }
        if RUNNING_IN.swap(process::id(), SeqCst) == process::id() {
            return Err(Error::AlreadyRunning);
        }
        Ok(Self { session, choices: Arc::new(Choices::new()) })
    }

    pub(crate) fn start(&self) -> Result<ThreadFollower, Error> {
        Ok(ThreadFollower::new(self.session.clone(), self.choices.clone()))
    }

    pub(crate) fn select(&self, tid: u32) -> Result<(), Error> {
        if !is_thread_alive(tid) {
            let source = io::Error::other(format!("there is no thread {tid}"));
            return Err(Error::System { action: "select a thread", source });
        }
        self.choices.set(tid, true);
        Ok(())
    }

    pub(crate) fn deselect(&self, tid: u32) {
        self.choices.set(tid, false);
    }

    /// Call it in the process that started them, once the [`ThreadFollower`] has been dropped.
    pub(crate) fn stop(self) {
        RUNNING_IN.store(0, SeqCst);
    }
}
