//! The samples of each thread.

use serde_json::Value;

use super::table::table;
use crate::profile::TimedSample;
use crate::{Profile, Unit};

/// Each thread's samples, in time order.
pub(super) fn by_thread(profile: &Profile) -> Vec<Vec<TimedSample>> {
    let mut threads = vec![Vec::new(); profile.threads.len()];
    let add = |sample: TimedSample| {
        if let Some((stack, _)) = profile.stacks.get_index(sample.stack) {
            threads[stack.thread as usize].push(sample);
        }
    };
    match &profile.timeline {
        Some(timeline) => timeline.iter().copied().for_each(add),
        None => one_after_another(profile, first_time(profile)).for_each(add),
    }
    threads.iter_mut().for_each(|samples| samples.sort_by_key(|sample| sample.time));
    threads
}

/// One thread's table. `row_of` gives the row in its table of stacks for one of the profile's.
pub(super) fn to_json(
    profile: &Profile,
    samples: &[TimedSample],
    mut row_of: impl FnMut(usize) -> Option<usize>,
) -> Value {
    let (mut splitter, mut last_time) = (WeightSplitter::new(profile), first_time(profile));
    let rows = samples.iter().flat_map(|&TimedSample { time, stack, weight }| {
        let mut elapsed = time.saturating_sub(std::mem::replace(&mut last_time, time));
        let mut on_cpu = if profile.unit == Unit::CpuNanoseconds { weight } else { 0 };
        let stack = row_of(stack);
        splitter.count(weight).map(move |count| {
            let milliseconds = std::mem::take(&mut elapsed) as f64 / 1e6;
            let microseconds = std::mem::take(&mut on_cpu) / 1000;
            [stack.into(), milliseconds.into(), count.into(), microseconds.into()]
        })
    });
    let mut table = table(["stack", "timeDeltas", "weight", "threadCPUDelta"], rows);
    table["weightType"] = if profile.unit == Unit::Bytes { "bytes" } else { "samples" }.into();
    table
}

fn first_time(profile: &Profile) -> u64 {
    profile.span.map_or(0, |(first, _)| first)
}

/// One sample for each distinct stack, for a profile that did not keep their times.
fn one_after_another(profile: &Profile, first: u64) -> impl Iterator<Item = TimedSample> {
    let interval = profile.interval();
    let mut clocks = vec![first; profile.threads.len()];
    profile.stacks.iter().enumerate().map(move |(index, (stack, total))| {
        let clock = &mut clocks[stack.thread as usize];
        *clock = clock.saturating_add(total.samples.saturating_mul(interval));
        TimedSample { time: *clock, stack: index, weight: total.weight }
    })
}

/// Turns weights into the format's 32-bit counts. A time counts in intervals, and what rounding
/// leaves over goes to the thread's next sample.
struct WeightSplitter {
    per_count: u64,
    left_over: u64,
}

impl WeightSplitter {
    /// The most samples that one weight is split into, so that a huge weight cannot fill the file.
    const MAX_PARTS: usize = 4096;

    fn new(profile: &Profile) -> Self {
        let per_count = if profile.unit.is_time() { profile.interval() } else { 1 };
        Self { per_count, left_over: per_count / 2 }
    }

    fn count(&mut self, weight: u64) -> impl Iterator<Item = i32> + use<> {
        const MAX: u64 = i32::MAX as u64;
        let weight = weight.saturating_add(self.left_over);
        self.left_over = weight % self.per_count;
        let rests = std::iter::successors(Some(weight / self.per_count), |&rest| {
            (rest > MAX).then(|| rest - MAX)
        });
        rests.map(|rest| rest.min(MAX) as i32).take(Self::MAX_PARTS)
    }
}
