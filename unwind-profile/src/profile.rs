//! The samples of a profile, as a tree of calls.

use std::time::{Duration, SystemTime};

use crate::sites::{Sites, Text};
use crate::{IndexMap, IndexSet, Sample, StackFrame, Symbolizer, Unit};

/// Named stacks with their weights.
///
/// Its heap grows with the number of distinct stacks. Only a [timeline](Self::with_timeline) adds
/// to that, three words a sample. The `with_` methods apply to samples added after them.
#[derive(Debug)]
pub struct Profile {
    pub(crate) title: String,
    pub(crate) unit: Unit,
    interval: Option<Duration>,
    pub(crate) start_time: SystemTime,
    pub(crate) sites: Sites,
    pub(crate) threads: IndexSet<Thread>,
    calls: IndexSet<Call>,
    pub(crate) stacks: IndexMap<Stack, Total>,
    pub(crate) timeline: Option<Vec<TimedSample>>,
    /// The times of the first and the last sample.
    pub(crate) span: Option<(u64, u64)>,
}

/// The name is part of the key, so a thread that renames itself counts as a new thread.
#[derive(Debug, Clone, Copy, PartialEq, Eq, Hash)]
pub(crate) struct Thread {
    pub(crate) pid: u32,
    pub(crate) tid: u32,
    pub(crate) name: Text,
}

#[derive(Debug, Clone, Copy, PartialEq, Eq, Hash)]
struct Call {
    caller: Option<u32>,
    site: u32,
}

#[derive(Debug, Clone, Copy, PartialEq, Eq, Hash)]
pub(crate) struct Stack {
    pub(crate) thread: u32,
    leaf: u32,
}

#[derive(Debug, Clone, Copy, Default)]
pub(crate) struct Total {
    pub(crate) samples: u64,
    pub(crate) weight: u64,
}

#[derive(Debug, Clone, Copy)]
pub(crate) struct TimedSample {
    pub(crate) time: u64,
    pub(crate) stack: usize,
    pub(crate) weight: u64,
}

impl Profile {
    /// An empty profile that starts now and counts [`Unit::Samples`].
    pub fn new(title: impl Into<String>) -> Self {
        Self {
            title: title.into(),
            unit: Unit::default(),
            interval: None,
            start_time: SystemTime::now(),
            sites: Sites::default(),
            threads: IndexSet::default(),
            calls: IndexSet::default(),
            stacks: IndexMap::default(),
            timeline: None,
            span: None,
        }
    }

    /// Names addresses with `symbolizer` instead of [`Symbolizer::new`].
    #[must_use]
    pub fn with_symbolizer(mut self, symbolizer: Symbolizer) -> Self {
        self.sites.symbolizer = symbolizer;
        self
    }

    /// Says what the weights measure.
    #[must_use]
    pub fn with_unit(self, unit: Unit) -> Self {
        Self { unit, ..self }
    }

    /// Sets the time between two samples of a thread. The default is the mean weight where
    /// weights are times, and otherwise a millisecond.
    #[must_use]
    pub fn with_interval(self, interval: Duration) -> Self {
        Self { interval: Some(interval), ..self }
    }

    /// Sets the date of the first sample.
    #[must_use]
    pub fn with_start_time(self, start_time: SystemTime) -> Self {
        Self { start_time, ..self }
    }

    /// With `true`, keeps each sample's time. Only the Firefox format shows it; without it, that
    /// format has a right call tree but a made-up order of samples.
    #[must_use]
    pub fn with_timeline(self, keep: bool) -> Self {
        Self { timeline: keep.then(Vec::new), ..self }
    }

    /// With `true`, the tiers of a JIT function are separate nodes, such as `sort [baseline]` and
    /// `sort [optimized]`. By default they fold into one.
    #[must_use]
    pub fn with_split_tiers(mut self, split: bool) -> Self {
        self.sites.split_tiers = split;
        self
    }

    /// Adds a sample, with its frames **root first**. One without frames counts as `[unknown]`.
    pub fn add_sample<'a>(
        &mut self,
        sample: Sample<'_>,
        frames: impl IntoIterator<Item = StackFrame<'a>>,
    ) {
        let leaf = frames.into_iter().fold(None, |caller, frame| Some(self.call(caller, frame)));
        let leaf = leaf.unwrap_or_else(|| self.call(None, StackFrame::unknown()));
        let name = match sample.thread_name {
            "" => self.sites.intern_text(&format!("thread {}", sample.tid)),
            name => self.sites.intern_text(name),
        };
        let (thread, _) =
            self.threads.insert_full(Thread { pid: sample.pid, tid: sample.tid, name });

        let Sample { time, weight, .. } = sample;
        let entry = self.stacks.entry(Stack { thread: thread as u32, leaf });
        if let Some(timeline) = &mut self.timeline {
            timeline.push(TimedSample { time, stack: entry.index(), weight });
        }
        let total = entry.or_default();
        total.samples += 1;
        total.weight = total.weight.saturating_add(weight);
        let (first, last) = self.span.unwrap_or((time, time));
        self.span = Some((first.min(time), last.max(time)));
    }

    /// How many samples were added.
    pub fn sample_count(&self) -> u64 {
        self.stacks.values().map(|total| total.samples).sum()
    }

    /// The sum of all weights.
    pub fn total_weight(&self) -> u64 {
        self.stacks.values().fold(0, |sum, total| sum.saturating_add(total.weight))
    }

    fn call(&mut self, caller: Option<u32>, frame: StackFrame<'_>) -> u32 {
        let site = self.sites.intern(frame);
        self.calls.insert_full(Call { caller, site }).0 as u32
    }

    /// The indices of a stack's sites, leaf first.
    pub(crate) fn sites_of(&self, stack: Stack) -> impl Iterator<Item = u32> {
        let call = |index: u32| self.calls[index as usize];
        std::iter::successors(Some(call(stack.leaf)), move |callee| callee.caller.map(call))
            .map(|call| call.site)
    }

    /// In nanoseconds, and never 0.
    pub(crate) fn interval(&self) -> u64 {
        let nanoseconds = match self.interval {
            Some(interval) => interval.as_nanos().try_into().unwrap_or(u64::MAX),
            None if self.unit.is_time() => self.total_weight() / self.sample_count().max(1),
            None => 1_000_000,
        };
        nanoseconds.max(1)
    }
}
