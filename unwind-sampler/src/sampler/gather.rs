//! Turns what the handlers leave in the queue into samples, and those into a recording.

use std::collections::HashSet;
use std::sync::Arc;
use std::sync::atomic::Ordering::SeqCst;
use std::time::{Duration, Instant, SystemTime};

use unwind_core::Cause;

use super::session::RawSample;
use super::{Recording, Sample, Session};
use crate::os::{clock, tracker};
use crate::stack::Stack;
use crate::sync::wait_briefly_until;
use crate::threads::ThreadId;

/// Lets the samples of one recording share equal stacks and names.
#[derive(Default)]
pub(super) struct Gatherer {
    stacks: HashSet<Stack>,
    names: HashSet<Arc<str>>,
    /// When that recording began.
    began: u64,
    /// The threads of the samples, until somebody takes them out.
    pub(super) threads: HashSet<u32>,
    /// A walk has ended at something that may be new code.
    pub(super) has_met_unknown_code: bool,
    /// When a survey last failed to give a module for a sample's library.
    last_vain_survey: Option<Instant>,
}

impl Gatherer {
    /// Moves every sample in the queue to the session's pile.
    pub(super) fn drain(&mut self, session: &Session) {
        let began = session.began.load(SeqCst);
        if began != self.began {
            (self.stacks, self.names, self.began) = (HashSet::new(), HashSet::new(), began);
        }
        session.gatherers.fetch_add(1, SeqCst);
        let mut samples = Vec::new();
        let mut may_survey = self.last_vain_survey.is_none_or(|then| then.elapsed().as_secs() >= 1);
        session.queue.drain(|raw| {
            // Frames in a library that has only just been loaded get their names from a survey.
            if may_survey && raw.capture.has_unsurveyed_library() {
                tracker::refresh();
                may_survey = false;
                self.last_vain_survey = raw.capture.has_unsurveyed_library().then(Instant::now);
            }
            samples.push(self.finish(raw));
            raw.capture.world = None;
        });
        if !samples.is_empty() {
            samples.shrink_to_fit();
            session.gathered.add(samples);
        }
        session.gatherers.fetch_sub(1, SeqCst);
    }

    fn finish(&mut self, raw: &RawSample) -> Sample {
        let stack = raw.capture.to_stack_without_survey();
        let is_lost = |cause| !matches!(cause, Cause::BufferFull | Cause::OverBudget);
        self.has_met_unknown_code |= stack.stop().cause().is_some_and(is_lost)
            || raw.capture.has_met_new_code
            || stack.has_unknown_leaf();
        let stack = self.stacks.get(&stack).cloned().unwrap_or_else(|| {
            self.stacks.insert(stack.clone());
            stack
        });
        self.threads.insert(raw.thread.tid);
        let registered_name =
            || Some(raw.capture.world.as_ref()?.registration(raw.thread)?.name.clone());
        let thread_name =
            raw.kernel_name.map(|name| self.shared_name(&name)).or_else(registered_name);
        Sample {
            thread: ThreadId::new(raw.thread.tid),
            thread_name: thread_name.unwrap_or_default(),
            time: Duration::from_nanos(raw.time),
            weight: Duration::from_nanos(raw.weight),
            stack,
        }
    }

    fn shared_name(&mut self, padded: &[u8]) -> Arc<str> {
        let name =
            String::from_utf8_lossy(padded.split(|&byte| byte == 0).next().unwrap_or(padded));
        if !self.names.contains(&*name) {
            self.names.insert(name.as_ref().into());
        }
        self.names.get(&*name).cloned().unwrap_or_default()
    }
}

/// Everything since the last call.
pub(super) fn take(session: &Session) -> Recording {
    Gatherer::default().drain(session);
    wait_briefly_until(|| session.gatherers.load(SeqCst) == 0);
    let mut samples: Vec<_> = session.gathered.take_all().into_iter().rev().flatten().collect();
    let (calendar_time, now) = (SystemTime::now(), clock::now());
    let origin = Duration::from_nanos(session.began.swap(now, SeqCst));
    let duration = Duration::from_nanos(now).saturating_sub(origin);
    samples.sort_by_key(|sample| sample.time);
    samples.iter_mut().for_each(|sample| sample.time = sample.time.saturating_sub(origin));
    Recording {
        samples,
        start_time: calendar_time.checked_sub(duration).unwrap_or(calendar_time),
        origin,
        duration,
        losses: session.losses.take(),
        ..Recording::empty(&session.options)
    }
}
