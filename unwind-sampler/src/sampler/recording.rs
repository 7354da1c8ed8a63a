//! What a sampler has gathered.

use std::sync::Arc;
use std::time::{Duration, SystemTime};

use super::options::{Clock, Options};
use crate::stack::Stack;
use crate::threads::ThreadId;

/// One thread's stack at one moment.
#[derive(Clone, Debug)]
pub struct Sample {
    pub(super) thread: ThreadId,
    pub(super) thread_name: Arc<str>,
    pub(super) time: Duration,
    pub(super) weight: Duration,
    pub(super) stack: Stack,
}

impl Sample {
    /// The thread.
    pub fn thread(&self) -> ThreadId {
        self.thread
    }

    /// The name that it was [registered](crate::register_thread) under, or else the kernel's.
    pub fn thread_name(&self) -> &str {
        &self.thread_name
    }

    /// How long after the start of its recording it was taken.
    pub fn time(&self) -> Duration {
        self.time
    }

    /// How much of the thread's time it stands for: more than one interval if the timer was late,
    /// or if samples were [skipped](Losses::skipped).
    pub fn weight(&self) -> Duration {
        self.weight
    }

    /// The stack.
    pub fn stack(&self) -> &Stack {
        &self.stack
    }
}

/// What a recording lacks.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub struct Losses {
    pub(super) buffer_full: u64,
    pub(super) busy: u64,
    pub(super) skipped: u64,
    pub(super) threads: u64,
}

impl Losses {
    /// Samples that found the [buffer](Options::with_buffer) full.
    pub fn buffer_full(&self) -> u64 {
        self.buffer_full
    }

    /// Signals that found every workspace in use by another walk.
    pub fn busy(&self) -> u64 {
        self.busy
    }

    /// Samples that were not taken, so that their thread would keep three quarters of its time. The
    /// thread's next sample weighs what they would have.
    pub fn skipped(&self) -> u64 {
        self.skipped
    }

    /// Samples that were lost, for any reason.
    pub fn samples(&self) -> u64 {
        self.buffer_full + self.busy + self.skipped
    }

    /// Threads to which the system refused a timer, as it does past `RLIMIT_SIGPENDING`.
    pub fn threads(&self) -> u64 {
        self.threads
    }
}

/// The samples of one stretch of time.
#[derive(Clone, Debug)]
pub struct Recording {
    pub(super) samples: Vec<Sample>,
    pub(super) losses: Losses,
    pub(super) clock: Clock,
    pub(super) interval: Duration,
    pub(super) start_time: SystemTime,
    /// The same moment by the monotonic clock, which keeps several recordings in order.
    #[cfg_attr(not(feature = "profile"), allow(dead_code))]
    pub(crate) origin: Duration,
    pub(super) duration: Duration,
}

impl Recording {
    pub(super) fn empty(options: &Options) -> Self {
        Self {
            samples: Vec::new(),
            losses: Losses::default(),
            clock: options.clock,
            interval: options.interval(),
            start_time: SystemTime::now(),
            origin: Duration::ZERO,
            duration: Duration::ZERO,
        }
    }

    /// The samples of all threads, oldest first.
    pub fn samples(&self) -> &[Sample] {
        &self.samples
    }

    /// What was lost.
    pub fn losses(&self) -> Losses {
        self.losses
    }

    /// The clock that weights are measured by.
    pub fn clock(&self) -> Clock {
        self.clock
    }

    /// When it began.
    pub fn start_time(&self) -> SystemTime {
        self.start_time
    }

    /// How long it lasted.
    pub fn duration(&self) -> Duration {
        self.duration
    }

    /// The mean time that a sample stands for; without samples, the interval that was asked for.
    pub(crate) fn mean_weight(&self) -> Duration {
        let total: Duration = self.samples.iter().map(Sample::weight).sum();
        if self.samples.is_empty() {
            self.interval
        } else {
            total.div_f64(self.samples.len() as f64)
        }
    }

    /// How many samples were really taken for each second of a thread's clock, or 0 if none were.
    pub fn achieved_frequency(&self) -> f64 {
        if self.samples.is_empty() { 0.0 } else { 1.0 / self.mean_weight().as_secs_f64() }
    }
}
