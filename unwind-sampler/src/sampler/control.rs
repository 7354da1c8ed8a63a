//! Starting, steering and stopping a sampler.

use std::sync::Arc;
use std::{fmt, process};

use super::{Interrupts, Options, Recording, Session, collector, gather};
use crate::error::Error;
use crate::os::{LastThreadCheck, OwnThread};
use crate::threads::ThreadId;
use crate::{walk, world};

/// Samples this process's threads until it is stopped or dropped. There is one at a time.
///
/// In the child of a `fork` it has stopped and holds no samples; the child may start its own.
pub struct Sampler {
    session: Arc<Session>,
    interrupts: Option<Interrupts>,
    thread: Option<OwnThread>,
    process: u32,
}

impl Sampler {
    /// Starts one thread of its own, and under Linux a signal handler and timers.
    ///
    /// A handler that the signal already has goes on getting every signal that is not from these
    /// timers, and is put back at the end.
    ///
    /// # Errors
    ///
    /// If a sampler is running, an option is out of range, or the system refuses.
    pub fn start(options: Options) -> Result<Self, Error> {
        options.check()?;
        walk::init();
        let (session, last_thread) = (Arc::new(Session::new(options)), LastThreadCheck::new());
        // From here on, dropping it undoes whatever was done.
        let mut sampler = Self {
            session: session.clone(),
            interrupts: None,
            thread: None,
            process: process::id(),
        };
        let threads = sampler.interrupts.insert(Interrupts::new(session.clone())?).start()?;
        let failed = |source| Error::System { action: "start the sampler's thread", source };
        let collect = move || collector::run(&session, threads, &last_thread);
        sampler.thread = Some(OwnThread::spawn(collect).map_err(failed)?);
        Ok(sampler)
    }

    /// Starts sampling a thread that [`Options::with_all_threads`] or [`deselect`](Self::deselect)
    /// left out. It need not be registered.
    ///
    /// # Errors
    ///
    /// If this process has no such thread, or the system refuses a timer.
    pub fn select(&self, thread: ThreadId) -> Result<(), Error> {
        self.interrupts().map_or(Ok(()), |interrupts| interrupts.select(thread.get()))
    }

    /// Stops sampling a thread.
    pub fn deselect(&self, thread: ThreadId) {
        if let Some(interrupts) = self.interrupts() {
            interrupts.deselect(thread.get());
        }
    }

    /// The samples since the start or the last call, while sampling goes on. They stay in memory
    /// until they are taken, so call this now and then in a long run.
    pub fn take(&self) -> Recording {
        if self.is_inherited() {
            Recording::empty(&self.session.options)
        } else {
            gather::take(&self.session)
        }
    }

    /// Stops, and gives the samples that have not been taken.
    pub fn stop(mut self) -> Recording {
        self.shut_down();
        self.take()
    }

    /// Whether this is the child of a `fork`. The thread and the timers are then the parent's, and
    /// their ids may be anybody's here.
    fn is_inherited(&self) -> bool {
        self.process != process::id()
    }

    fn interrupts(&self) -> Option<&Interrupts> {
        self.interrupts.as_ref().filter(|_| !self.is_inherited())
    }

    fn shut_down(&mut self) {
        if self.is_inherited() {
            return;
        }
        self.session.ask_to_stop();
        if let Some(thread) = self.thread.take() {
            // SAFETY: this process has spawned it.
            unsafe { thread.join() };
        }
        if let Some(interrupts) = self.interrupts.take() {
            interrupts.stop();
        }
    }
}

impl Drop for Sampler {
    fn drop(&mut self) {
        self.shut_down();
        world::sweep();
    }
}

impl fmt::Debug for Sampler {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_struct("Sampler").field("options", &self.session.options).finish_non_exhaustive()
    }
}
