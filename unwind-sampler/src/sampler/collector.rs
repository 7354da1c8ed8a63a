//! The sampler's own thread: it empties the queue, and follows threads and libraries.

use std::collections::HashSet;
use std::sync::atomic::Ordering::{Relaxed, SeqCst};
use std::sync::{Arc, Mutex};
use std::time::{Duration, Instant, SystemTime};
use std::{mem, thread};

use unwind_core::Cause;

use super::handler::{BUSY, RawSample, Session};
use super::recording::{Losses, Recording, Sample};
use super::schedule::Schedule;
use crate::modules::Extent;
use crate::publish::{self, lock};
use crate::{Stack, ThreadId, sys, walk};

const TICK: Duration = Duration::from_millis(10);
/// Each chore waits at least this many times as long as it took, which bounds its share of a CPU.
const REST_FACTOR: u32 = 50;

pub(super) struct Collector {
    session: Arc<Session>,
    pub(super) schedule: Schedule,
    samples: Vec<Sample>,
    stacks: HashSet<Stack>,
    names: HashSet<Arc<str>>,
    /// Where the present recording began: by the calendar, and by the samples' clock.
    began: (SystemTime, u64),
    /// A walk has ended at something that may be new code.
    met_unknown_code: bool,
}

fn now() -> (SystemTime, u64) {
    (SystemTime::now(), sys::nanoseconds(libc::CLOCK_MONOTONIC))
}

impl Collector {
    pub(super) fn new(session: Arc<Session>) -> Self {
        Self {
            schedule: Schedule::new(session.clone()),
            session,
            samples: Vec::new(),
            stacks: HashSet::new(),
            names: HashSet::new(),
            began: now(),
            met_unknown_code: false,
        }
    }

    fn drain(&mut self) {
        self.session.clone().queue.drain(|raw| {
            let sample = self.finish(raw);
            self.samples.push(sample);
            raw.capture.world = None;
        });
    }

    fn finish(&mut self, raw: &RawSample) -> Sample {
        let stack = raw.capture.to_stack();
        self.met_unknown_code |= stack.stop().cause().is_some_and(|c| c != Cause::BufferFull)
            || stack.has_unknown_leaf();
        let stack = self.stacks.get(&stack).cloned().unwrap_or_else(|| {
            self.stacks.insert(stack.clone());
            stack
        });
        let registration = raw.capture.world.as_ref().and_then(|w| w.registration(raw.thread));
        let thread_name = registration.map(|thread| thread.name.clone());
        Sample {
            thread: ThreadId::new(raw.thread.tid),
            thread_name: thread_name.unwrap_or_else(|| self.kernel_name(&raw.thread_name)),
            time: Duration::from_nanos(raw.time.saturating_sub(self.began.1)),
            weight: Duration::from_nanos(raw.weight),
            stack,
        }
    }

    fn kernel_name(&mut self, padded: &[u8]) -> Arc<str> {
        let name =
            String::from_utf8_lossy(padded.split(|&byte| byte == 0).next().unwrap_or(padded));
        if !self.names.contains(&*name) {
            self.names.insert(name.as_ref().into());
        }
        self.names.get(&*name).cloned().unwrap_or_default()
    }

    /// Everything since the last call.
    pub(super) fn take(&mut self) -> Recording {
        self.drain();
        let began = mem::replace(&mut self.began, now());
        let mut samples = mem::take(&mut self.samples);
        samples.sort_by_key(|sample| sample.time);
        self.stacks.clear();
        self.names.clear();
        Recording {
            samples,
            start_time: began.0,
            origin: Duration::from_nanos(began.1),
            duration: Duration::from_nanos(self.began.1.saturating_sub(began.1)),
            losses: Losses {
                buffer_full: self.session.overflowed.swap(0, Relaxed),
                busy: BUSY.swap(0, Relaxed),
                threads: self.schedule.take_refusals(),
            },
            ..Recording::empty(&self.session.options)
        }
    }
}

/// A job that is done again and again, but not too often.
struct Chore(Instant);

impl Chore {
    fn run_if_due(&mut self, job: impl FnOnce()) {
        if Instant::now() >= self.0 {
            let cpu_time = || Duration::from_nanos(sys::nanoseconds(libc::CLOCK_THREAD_CPUTIME_ID));
            let before = cpu_time();
            job();
            self.0 =
                Instant::now() + (cpu_time().saturating_sub(before) * REST_FACTOR).min(100 * TICK);
        }
    }
}

pub(super) fn run(session: &Session, collector: &Mutex<Collector>) {
    let [mut threads, mut libraries, mut mappings] = [(); 3].map(|()| Chore(Instant::now()));
    while !session.is_stopping.load(SeqCst) {
        let mut state = lock(collector);
        let old = state.samples.len();
        state.drain();
        threads.run_if_due(|| {
            let Collector { schedule, samples, .. } = &mut *state;
            schedule.follow_threads(samples[old..].iter().map(|sample| sample.thread.get()));
        });
        let met_unknown_code = mem::take(&mut state.met_unknown_code);
        drop(state);
        libraries.run_if_due(|| walk::refresh(Extent::Libraries));
        if met_unknown_code {
            mappings.run_if_due(|| walk::refresh(Extent::Everything));
        }
        publish::sweep();
        thread::park_timeout(TICK);
    }
}
