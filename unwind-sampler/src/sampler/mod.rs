//! A sampling profiler: timers, the handler, and a thread that collects.

mod collector;
#[path = "../os/linux/sampling/handler.rs"]
mod handler;
mod options;
#[path = "../sync/queue.rs"]
mod queue;
mod recording;
#[path = "../os/linux/sampling/schedule.rs"]
mod schedule;
#[path = "../os/linux/sampling/signal.rs"]
mod signal;
#[path = "../os/linux/sampling/timer.rs"]
mod timer;

use std::os::unix::thread::JoinHandleExt;
use std::sync::atomic::AtomicBool;
use std::sync::atomic::Ordering::{Relaxed, SeqCst};
use std::sync::{Arc, Mutex, MutexGuard};
use std::thread::{self, JoinHandle};
use std::time::{Duration, Instant};
use std::{fmt, mem};

use self::collector::Collector;
pub(crate) use self::handler::Session;
pub use self::options::{Clock, Options};
pub use self::recording::{Losses, Recording, Sample};
pub(crate) use self::signal::in_use as signal_in_use;
use crate::publish::{self, lock};
use crate::sys::{self, Signals};
use crate::world::World;
use crate::{Error, ThreadId, walk};

static IS_RUNNING: AtomicBool = AtomicBool::new(false);

/// A child has neither the timers nor the collector, so its sampler has stopped.
pub(crate) fn forget_in_child() {
    signal::give_back();
    IS_RUNNING.store(false, SeqCst);
}

/// Samples this process's threads until it is stopped or dropped. There is one at a time.
///
/// In the child of a `fork` it has stopped and holds no samples; the child may start its own.
pub struct Sampler {
    session: Arc<Session>,
    collector: Arc<Mutex<Collector>>,
    thread: Option<JoinHandle<()>>,
    process: u32,
    has_stopped: bool,
}

impl Sampler {
    /// Installs the handler, and starts the timers and one thread of its own.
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
        if IS_RUNNING.swap(true, SeqCst) {
            return Err(Error::AlreadyRunning);
        }
        let session = Session::new(options);
        let collector = Arc::new(Mutex::new(Collector::new(session.clone())));
        // From here on, dropping it undoes whatever was done.
        let mut sampler =
            Self { session, collector, thread: None, process: sys::pid(), has_stopped: false };
        handler::BUSY.store(0, Relaxed);
        publish::update(|world| {
            world.session = Some(sampler.session.clone());
            world.noticed = Default::default();
        });
        signal::take_over(sampler.session.options.signal)?;
        sampler.start_collector()?;
        Ok(sampler)
    }

    fn start_collector(&mut self) -> Result<(), Error> {
        let (session, collector) = (self.session.clone(), self.collector.clone());
        // The thread waits for this lock, so it finds the schedule ready.
        let mut state = lock(&self.collector);
        // It must not take the host's signals. It does take ours, which would otherwise go to some
        // sleeping thread when the process-wide timer fires on it.
        let old_mask = Signals::all().apply(libc::SIG_BLOCK);
        let spawned = thread::Builder::new().name("unwind-sampler".into()).spawn(move || {
            drop(lock(&collector));
            Signals::none().with(session.options.signal).apply(libc::SIG_UNBLOCK);
            collector::run(&session, &collector);
        });
        old_mask.apply(libc::SIG_SETMASK);
        let failed = |source| Error::System { action: "start the sampler's thread", source };
        let thread = self.thread.insert(spawned.map_err(failed)?);
        self.session.collector.get_or_init(|| thread.thread().clone());
        // Waiting for the thread to tell its id could deadlock in a library's constructor.
        // SAFETY: the handle keeps the thread from being joined.
        if let Some(tid) = unsafe { sys::tid_of(thread.as_pthread_t() as libc::pthread_t) } {
            state.schedule.set(tid, false)?;
        }
        state.schedule.start()
    }

    /// Starts sampling a thread that [`Options::with_all_threads`] or [`deselect`](Self::deselect)
    /// left out. It need not be registered.
    ///
    /// # Errors
    ///
    /// If this process has no such thread, or the system refuses a timer.
    pub fn select(&self, thread: ThreadId) -> Result<(), Error> {
        self.collector().map_or(Ok(()), |mut state| state.schedule.set(thread.get(), true))
    }

    /// Stops sampling a thread.
    pub fn deselect(&self, thread: ThreadId) {
        if let Some(mut state) = self.collector() {
            let _ = state.schedule.set(thread.get(), false);
        }
    }

    /// The samples since the start or the last call, while sampling goes on. They stay in memory
    /// until they are taken, so call this now and then in a long run.
    pub fn take(&self) -> Recording {
        self.collector().map_or_else(|| Recording::empty(&self.session.options), |mut c| c.take())
    }

    /// Stops, and gives the samples that have not been taken.
    pub fn stop(mut self) -> Recording {
        self.shut_down();
        self.take()
    }

    fn collector(&self) -> Option<MutexGuard<'_, Collector>> {
        (self.process == sys::pid()).then(|| lock(&self.collector))
    }

    fn shut_down(&mut self) {
        if mem::replace(&mut self.has_stopped, true) {
            return;
        }
        if self.process != sys::pid() {
            // The thread and the timers are the parent's. Their ids may be anybody's here.
            mem::forget((self.thread.take(), self.collector.clone()));
            return;
        }
        self.session.is_stopping.store(true, SeqCst);
        if let Some(thread) = self.thread.take() {
            thread.thread().unpark();
            let _ = thread.join();
        }
        lock(&self.collector).schedule.stop();
        signal::give_back();
        publish::update(|world| {
            world.session = None;
            world.noticed = Default::default();
        });
        let deadline = Instant::now() + Duration::from_secs(1);
        let is_ours =
            |world: &World| world.session.as_ref().is_some_and(|s| Arc::ptr_eq(s, &self.session));
        // Handlers that are under way still add their samples.
        while publish::is_old_world_leased(is_ours) && Instant::now() < deadline {
            thread::sleep(Duration::from_micros(100));
        }
        IS_RUNNING.store(false, SeqCst);
    }
}

impl Drop for Sampler {
    fn drop(&mut self) {
        self.shut_down();
        if self.process == sys::pid() {
            // Samples in the queue hold the world, which holds the queue.
            self.session.queue.drain(|raw| raw.capture.world = None);
            publish::sweep();
        }
    }
}

impl fmt::Debug for Sampler {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_struct("Sampler").field("options", &self.session.options).finish_non_exhaustive()
    }
}
