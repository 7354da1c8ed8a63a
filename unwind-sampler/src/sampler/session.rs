//! What the signal handlers, the sampler's thread and the user's threads share.

use std::sync::atomic::Ordering::{Relaxed, SeqCst};
use std::sync::atomic::{AtomicBool, AtomicU64, AtomicUsize};

use super::{Losses, Options, Sample};
use crate::os::thread::{Identity, KernelName};
use crate::os::{Alarm, clock};
use crate::sync::{Pile, Queue};
use crate::walk::Capture;

pub(crate) struct Session {
    pub(crate) options: Options,
    /// The time between two samples, in nanoseconds.
    pub(crate) interval: u64,
    pub(crate) losses: LossCounters,
    pub(super) queue: Queue<RawSample>,
    /// What has been gathered from the queue. The samples' times are still the clock's own.
    pub(super) gathered: Pile<Vec<Sample>>,
    /// How many threads hold samples that have left the queue and are not in the pile yet.
    pub(super) gatherers: AtomicUsize,
    /// When the present recording began, by the samples' clock.
    pub(super) began: AtomicU64,
    /// Wakes the sampler's thread.
    pub(crate) alarm: Alarm,
    is_stopping: AtomicBool,
}

/// A sample as its walk leaves it.
pub(crate) struct RawSample {
    pub(crate) capture: Capture,
    pub(crate) thread: Identity,
    /// `None` for a thread that has registered a name.
    pub(crate) kernel_name: Option<KernelName>,
    pub(crate) time: u64,
    pub(crate) weight: u64,
}

/// The counts behind [`Losses`].
#[derive(Default)]
pub(crate) struct LossCounters {
    buffer_full: AtomicU64,
    pub(crate) busy: AtomicU64,
    pub(crate) skipped: AtomicU64,
    pub(crate) threads: AtomicU64,
}

impl LossCounters {
    pub(super) fn take(&self) -> Losses {
        let [buffer_full, busy, skipped, threads] =
            [&self.buffer_full, &self.busy, &self.skipped, &self.threads]
                .map(|n| n.swap(0, Relaxed));
        Losses { buffer_full, busy, skipped, threads }
    }
}

impl Session {
    pub(super) fn new(options: Options) -> Self {
        let empty = || RawSample {
            capture: Capture::with_capacity(options.max_frames),
            thread: Identity::default(),
            kernel_name: None,
            time: 0,
            weight: 0,
        };
        Self {
            interval: options.interval().as_nanos() as u64,
            losses: LossCounters::default(),
            queue: Queue::new(options.buffer, empty),
            gathered: Pile::new(),
            gatherers: 0.into(),
            began: clock::now().into(),
            alarm: Alarm::default(),
            is_stopping: false.into(),
            options,
        }
    }

    /// Lets `fill` write a sample to a place in the queue. **A signal handler may call this.**
    #[inline]
    pub(crate) fn push(&self, fill: impl FnOnce(&mut RawSample)) {
        let waiting = self.queue.push(fill);
        if waiting.is_none() {
            self.losses.buffer_full.fetch_add(1, Relaxed);
        }
        if waiting.is_none_or(|waiting| waiting >= self.queue.size() / 4) {
            self.alarm.ring();
        }
    }

    pub(crate) fn ask_to_stop(&self) {
        self.is_stopping.store(true, SeqCst);
        self.alarm.ring();
    }

    pub(super) fn is_stopping(&self) -> bool {
        self.is_stopping.load(SeqCst)
    }
}
