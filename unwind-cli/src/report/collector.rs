//! Gathers the samples of one event.

use std::time::{Duration, SystemTime};

use unwind_perf::Event;
use unwind_profile::{Profile, Sample, StackFrame, Symbolizer, Unit};

use super::Arguments;
use super::health::Health;
use crate::names::UNKNOWN;
use crate::read::{Place, Site, Stack};

pub(super) struct Collector {
    pub(super) event_index: usize,
    profile: Profile,
    health: Health,
    /// The times of the first and the last sample.
    span: Option<(u64, u64)>,
}

impl Collector {
    pub(super) fn new(
        arguments: &Arguments,
        event_index: usize,
        event: &Event,
        keeps_times: bool,
    ) -> Self {
        let unit = if event.counts_nanoseconds() {
            Unit::CpuNanoseconds
        } else {
            Unit::Events(event.name().into())
        };
        let profile = Profile::new(arguments.input.name())
            .with_symbolizer(Symbolizer::new().with_inlines(!arguments.no_inline))
            .with_unit(unit)
            .with_timeline(keeps_times)
            .with_split_tiers(arguments.split_tiers);
        Self { event_index, profile, health: Health::new(event), span: None }
    }

    pub(super) fn add(&mut self, stack: &Stack<'_>) {
        self.health.add(stack);
        let info = &stack.info;
        self.span.get_or_insert((info.time, info.time)).1 = info.time;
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
    pub(super) fn finish(self, end: SystemTime) -> (Profile, Health) {
        let (first, last) = self.span.unwrap_or_default();
        let start = end.checked_sub(Duration::from_nanos(last.saturating_sub(first)));
        (self.profile.with_start_time(start.unwrap_or(end)), self.health)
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
