//! How recorded samples are timed.

use std::hint::black_box;

use unwind_core::Arch;

use crate::clock::Stopwatch;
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
