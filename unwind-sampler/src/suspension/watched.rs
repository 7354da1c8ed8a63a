//! One thread of the host's: when it is due for a sample, and the taking of that.

use std::sync::atomic::Ordering::Relaxed;

use crate::os::interface::Thread;
use crate::os::thread::{Identity, KernelName};
use crate::os::{Handle, clock, tracker};
use crate::sampler::{Clock, Pace, RationedJob, RawSample, Session};
use crate::walk::{Lease, Snapshot};

/// A thread's name is asked for again after this many samples, and more often while it is young.
const SAMPLES_PER_NAME: u64 = 256;
/// How many surveys one sample may cause, while libraries come and go.
const MOST_SURVEYS: usize = 3;

/// What the samples of all threads share.
pub(super) struct Tools {
    snapshot: Snapshot,
    survey: RationedJob,
}

impl Tools {
    pub(super) fn new() -> Self {
        Self { snapshot: Snapshot::new(), survey: RationedJob::new() }
    }

    /// Says whether it did. Junk can look like new code in every walk, so that is rationed.
    fn survey_for_new_code(&mut self) -> bool {
        let mut has_run = tracker::has_missed_a_library();
        if has_run {
            tracker::refresh();
        } else {
            self.survey.run_if_due(|| {
                tracker::refresh();
                has_run = true;
            });
        }
        has_run
    }
}

pub(super) struct Watched {
    handle: Handle,
    /// The reading of its clock up to which the pace has been given its time. `None` while it is
    /// left out.
    counted: Option<u64>,
    pace: Pace,
    name: Option<KernelName>,
    samples: u64,
}

impl Watched {
    pub(super) fn from_now(handle: Handle, clock: Clock) -> Self {
        let counted = read(clock, &handle);
        Self { handle, counted, pace: Pace::default(), name: None, samples: 0 }
    }

    /// For a thread that has started since the last look. Its first sample has all its CPU time.
    pub(super) fn from_start(handle: Handle, clock: Clock) -> Self {
        let watched = Self::from_now(handle, clock);
        if clock == Clock::Cpu { Self { counted: Some(0), ..watched } } else { watched }
    }

    pub(super) fn leave_out(&mut self) {
        (self.counted, self.pace) = (None, Pace::default());
    }

    /// Gives the time that the sample took.
    pub(super) fn sample_if_due(
        &mut self,
        session: &Session,
        tools: &mut Tools,
        threads_per_cpu: u32,
    ) -> u64 {
        let clock = session.options.clock;
        let Some(reading) = read(clock, &self.handle) else { return 0 };
        let elapsed = reading.saturating_sub(*self.counted.get_or_insert(reading));
        // A busy thread gets a little less than an interval between two rounds. One that waits gets a
        // little more than nothing, from having been stopped.
        if elapsed < session.interval / 2 {
            return 0;
        }
        self.counted = Some(reading);
        let Some(weight) = self.pace.admit(elapsed) else {
            session.losses.skipped.fetch_add(1, Relaxed);
            return 0;
        };
        let began = clock::now();
        self.sample(session, tools, began, weight);
        // Threads that wait are sampled too, and all together must leave the CPUs their share.
        let sharers = if clock == Clock::Wall { threads_per_cpu } else { 1 };
        let cost = clock::now() - began;
        self.pace.charge(cost, sharers);
        cost
    }

    /// Gives who the thread is, and the world to walk the copy in.
    fn copy(&self, session: &Session, snapshot: &mut Snapshot) -> Option<(Identity, Lease)> {
        let Ok(lease) = Lease::claim(Identity::current()) else {
            session.losses.busy.fetch_add(1, Relaxed);
            return None;
        };
        let descriptor = self.handle.while_stopped(|thread| {
            snapshot.take(thread, &lease);
            thread.descriptor
        })?;
        Some((Identity { descriptor, tid: self.handle.id() }, lease))
    }

    fn sample(&mut self, session: &Session, tools: &mut Tools, time: u64, weight: u64) {
        let Some((thread, mut lease)) = self.copy(session, &mut tools.snapshot) else { return };
        let is_registered =
            lease.world().registration(thread).is_some_and(|it| it.tid == thread.tid);
        self.samples += 1;
        if self.samples.is_power_of_two() || self.samples.is_multiple_of(SAMPLES_PER_NAME) {
            self.name = Some(self.handle.name());
        }
        session.push(|sample: &mut RawSample| {
            (sample.thread, sample.kernel_name) = (thread, self.name.filter(|_| !is_registered));
            (sample.time, sample.weight) = (time, weight);
            sample.capture.take_from(&mut tools.snapshot, &mut lease);
            // What a survey finds need not be what the old copy had frames in, so a new one is made.
            let mut surveys = 0..MOST_SURVEYS;
            while sample.capture.has_met_new_code
                && surveys.next().is_some()
                && tools.survey_for_new_code()
                && let Some((_, mut lease)) = self.copy(session, &mut tools.snapshot)
            {
                sample.capture.take_from(&mut tools.snapshot, &mut lease);
            }
        });
    }
}

fn read(clock: Clock, thread: &Handle) -> Option<u64> {
    if clock == Clock::Cpu { thread.cpu_time() } else { Some(clock::now()) }
}
