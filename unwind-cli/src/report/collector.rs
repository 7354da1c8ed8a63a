//! Gathers the samples of one event.

use std::time::{Duration, SystemTime};

use unwind_profile::{Profile, Sample, StackFrame, Symbolizer, Unit};

use super::health::Health;
use super::output::Output;
use super::stop_reason::Circumstances;
use super::threads::Threads;
use crate::names::UNKNOWN;
use crate::read::{Place, Site, Stack};

/// What one count stands for, in a format that has counts and not times.
const OFF_CPU_STEP: Duration = Duration::from_millis(1);

/// What was sampled, and how.
pub(crate) struct Subject {
    pub(crate) title: String,
    pub(crate) event: String,
    pub(crate) unit: Unit,
    pub(crate) is_off_cpu: bool,
    pub(crate) circumstances: Circumstances,
}

/// What is known of an event once all its samples have been seen.
pub(crate) struct Findings {
    pub(super) subject: Subject,
    pub(super) profile: Profile,
    pub(super) health: Health,
    pub(super) threads: Threads,
}

pub(crate) struct Collector {
    subject: Subject,
    profile: Profile,
    health: Health,
    threads: Threads,
    /// The times of the first and the last sample.
    span: Option<(u64, u64)>,
}

impl Collector {
    pub(crate) fn new(subject: Subject, output: &Output, keeps_times: bool) -> Self {
        let profile = Profile::new(&subject.title)
            .with_symbolizer(Symbolizer::new().with_inlines(!output.no_inline))
            .with_unit(subject.unit.clone())
            .with_timeline(keeps_times)
            .with_split_tiers(output.split_tiers);
        // The mean wait would round all the short ones away.
        let profile =
            if subject.is_off_cpu { profile.with_interval(OFF_CPU_STEP) } else { profile };
        let health = Health::new(subject.circumstances);
        Self { subject, profile, health, threads: Threads::default(), span: None }
    }

    pub(crate) fn add(&mut self, stack: &Stack<'_>) {
        self.health.add(stack);
        let info = &stack.info;
        self.threads.add(stack);
        let (first, last) = self.span.unwrap_or((info.time, info.time));
        self.span = Some((first.min(info.time), last.max(info.time)));
        let sample = Sample::new(info.pid as u32, info.tid as u32, stack.thread_name);
        let marker = stack.incomplete().map(StackFrame::incomplete);
        let shown = stack.shown();
        let frames = shown.iter().rev().map(|&(_, id)| frame_at(stack.site(id)));
        self.profile.add_sample(
            sample.at(info.time).with_weight(info.period),
            marker.into_iter().chain(frames),
        );
    }

    /// perf's clock has no date, so the profile is dated back from `end`, when perf stopped.
    pub(crate) fn finish(mut self, end: SystemTime, lost: u64) -> Findings {
        self.health.lost = lost;
        let (first, last) = self.span.unwrap_or_default();
        let start = end.checked_sub(Duration::from_nanos(last.saturating_sub(first)));
        let profile = self.profile.with_start_time(start.unwrap_or(end));
        Findings { subject: self.subject, profile, health: self.health, threads: self.threads }
    }
}

fn frame_at(site: &Site) -> StackFrame<'_> {
    match &site.place {
        Place::Module(module) => StackFrame::native(module, site.file_address()),
        Place::Kernel(symbol) => {
            StackFrame::kernel(symbol.as_ref().map_or(UNKNOWN, |(name, _)| name))
        }
        _ => site.jit_function().map_or(StackFrame::unknown(), StackFrame::jit),
    }
}
