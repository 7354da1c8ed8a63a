//! One thread of the host's: when it is due for a sample, and the taking of that.

use std::sync::atomic::Ordering::Relaxed;

use crate::os::interface::{Stopped, Thread};
use crate::os::thread::{Identity, KernelName};
use crate::os::{Handle, clock, tracker};
use crate::sampler::{Clock, Pace, RationedJob, RawSample, Session};
use crate::walk::{Capture, Lease, Snapshot};

/// A thread's name is asked for again after this many samples, and more often while it is young.
const SAMPLES_PER_NAME: u64 = 256;

/// What the samples of all threads share.
pub(super) struct Tools {
    snapshot: Snapshot,
    survey: RationedJob,
}

impl Tools {
    pub(super) fn new() -> Self {
        Self { snapshot: Snapshot::new(), survey: RationedJob::new() }
    }

    /// New code need not cost a sample, since the copy can be walked again.
    fn walk(&mut self, capture: &mut Capture, mut lease: Lease) {
        capture.take_from(&mut self.snapshot, &mut lease);
        if capture.has_met_new_code {
            self.survey.run_if_due(|| {
                tracker::refresh();
                if let Ok(mut lease) = Lease::claim(Identity::current()) {
                    capture.take_from(&mut self.snapshot, &mut lease);
                }
            });
        }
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

    fn sample(&mut self, session: &Session, tools: &mut Tools, time: u64, weight: u64) {
        let Some(mut lease) = fresh_lease(session) else { return };
        let copy = |thread: &Stopped| {
            tools.snapshot.take(thread, &lease);
            thread.descriptor
        };
        let Some(descriptor) = self.handle.while_stopped(copy) else { return };
        if !tools.snapshot.had_known_libraries() {
            lease = fresh_lease(session).unwrap_or(lease);
        }
        let thread = Identity { descriptor, tid: self.handle.id() };
        let is_registered =
            lease.world().registration(thread).is_some_and(|it| it.tid == thread.tid);
        self.samples += 1;
        if self.samples.is_power_of_two() || self.samples.is_multiple_of(SAMPLES_PER_NAME) {
            self.name = Some(self.handle.name());
        }
        let kernel_name = self.name.filter(|_| !is_registered);
        session.push(|sample: &mut RawSample| {
            tools.walk(&mut sample.capture, lease);
            (sample.thread, sample.kernel_name) = (thread, kernel_name);
            (sample.time, sample.weight) = (time, weight);
        });
    }
}

/// A workspace, and a world with the libraries that are loaded now. The pace pays for a survey.
fn fresh_lease(session: &Session) -> Option<Lease> {
    if tracker::has_missed_a_library() {
        tracker::refresh();
    }
    Lease::claim(Identity::current())
        .inspect_err(|_| _ = session.losses.busy.fetch_add(1, Relaxed))
        .ok()
}

fn read(clock: Clock, thread: &Handle) -> Option<u64> {
    if clock == Clock::Cpu { thread.cpu_time() } else { Some(clock::now()) }
}
