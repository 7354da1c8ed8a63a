//! How recorded samples are timed.

use std::hint::black_box;

use unwind_core::Arch;

use crate::clock::Stopwatch;
use crate::harness::Harness;
use crate::peers::Replayer;
use crate::recordings::Sample;

pub(super) fn addresses<A: Arch>(replayer: &mut dyn Replayer<A>, sample: &Sample<A>) -> Vec<u64> {
    (0..replayer.unwind(sample)).map(|index| replayer.address(index)).collect()
}

/// Two unwinders, and the samples on which they give the same frames.
pub(super) struct ReplayerPair<'a, A: Arch> {
    pub(super) sides: [Box<dyn Replayer<A>>; 2],
    samples: Vec<&'a Sample<A>>,
    pub(super) note: String,
}

impl<'a, A: Arch> ReplayerPair<'a, A> {
    pub(super) fn new(mut sides: [Box<dyn Replayer<A>>; 2], all: &'a [Sample<A>]) -> Self {
        let mut frames = 0;
        let agree = |sample: &&Sample<A>| {
            let [first, second] = sides.each_mut().map(|side| addresses(&mut **side, sample));
            frames += if first == second { first.len() } else { 0 };
            first == second
        };
        let samples: Vec<_> = all.iter().filter(agree).collect();
        let share = (1000 * samples.len() / all.len()) as f64 / 10.0;
        let depth = frames / samples.len().max(1);
        let note = format!("same frames in {share:.1}% of {} samples, {depth} deep", all.len());
        Self { sides, samples, note }
    }

    /// Nanoseconds a frame over all samples, each seen once.
    pub(super) fn time_from_empty(&mut self, side: usize) -> f64 {
        self.sides[side].reset();
        time(&mut *self.sides[side], &self.samples)
    }

    /// Nanoseconds a frame over the second half of the samples, after the first.
    pub(super) fn time_steady(&mut self, side: usize) -> f64 {
        let (first, second) = self.samples.split_at(self.samples.len() / 2);
        self.sides[side].reset();
        time(&mut *self.sides[side], first);
        time(&mut *self.sides[side], second)
    }
}

/// Adds a row from an empty cache and one for the steady state. The pair is made only if one is run.
pub(super) fn add_rows<'a, A: Arch>(
    harness: &mut Harness,
    name: &str,
    peer: &'static str,
    new_pair: impl Fn() -> ReplayerPair<'a, A>,
) {
    let states: [(_, fn(&mut _, _) -> _); 2] = [
        ("empty cache", ReplayerPair::time_from_empty),
        ("steady state", ReplayerPair::time_steady),
    ];
    let mut pair = None;
    for (state, time) in states {
        let work = format!("{name}, {state}");
        let times = harness
            .compare(&work, ["ours", peer], |side| time(pair.get_or_insert_with(&new_pair), side));
        if let (Some([ours, theirs]), Some(pair)) = (times, &pair) {
            harness.table.row(&work, ours).beside(peer, theirs).note(&pair.note);
        }
    }
}

/// The nanoseconds that 99.9% of the samples stay under, each seen once from an empty cache.
pub(super) fn time_slow_samples<A: Arch>(
    replayer: &mut dyn Replayer<A>,
    samples: &[Sample<A>],
) -> f64 {
    replayer.reset();
    let time_one = |sample| {
        let mut watch = Stopwatch::default();
        touch(sample);
        watch.time(|| replayer.unwind(sample).min(1));
        watch.nanoseconds_per_unit()
    };
    let mut times: Vec<f64> = samples.iter().map(time_one).collect();
    times.sort_by(f64::total_cmp);
    times[times.len() * 999 / 1000]
}

fn time<A: Arch>(replayer: &mut dyn Replayer<A>, samples: &[&Sample<A>]) -> f64 {
    let mut watch = Stopwatch::default();
    for sample in samples {
        touch(sample);
        watch.time(|| replayer.unwind(sample));
    }
    watch.nanoseconds_per_unit()
}

/// Brings a sample into the processor's cache, where it would be after a signal.
pub(super) fn touch<A: Arch>(sample: &Sample<A>) {
    black_box(sample.registers);
    black_box(sample.stack.iter().step_by(64).fold(0, |sum, byte| sum ^ byte));
}
