//! Walks whose rules are all cached: on other architectures beside x86-64, and by the iterator beside
//! a buffer.

use std::cell::LazyCell;

use unwind_core::{Aarch64, Arch, Arm, X86_64};

use super::replay::touch;
use crate::clock::Stopwatch;
use crate::guests::{host_tools, linux_samples};
use crate::harness::Harness;
use crate::peers::{Ours, Replayer};
use crate::recordings::{Sample, Samples, missing_tool};

pub(crate) fn run(harness: &mut Harness) {
    let x86_64 = LazyCell::new(linux_samples::<X86_64>);
    beside_x86_64::<Aarch64>(harness, &x86_64);
    beside_x86_64::<Arm>(harness, &x86_64);

    const WORK: &str = "cached steps, by the iterator";
    let pass = |side| time(&x86_64, [Ours::iterate, Ours::unwind][side]);
    if let Some([iterator, buffer]) = harness.compare(WORK, ["iterator", "buffer"], pass) {
        harness.table.row(WORK, iterator).beside("our buffer", buffer);
    }
}

fn beside_x86_64<A: Arch>(
    harness: &mut Harness,
    x86_64: &LazyCell<Samples<X86_64>, impl FnOnce() -> Samples<X86_64>>,
) {
    let (work, other) = (format!("cached steps, {}", A::ID), LazyCell::new(linux_samples::<A>));
    if let Some(reason) = missing_tool(&host_tools::<A>()) {
        return harness.table.skip(&work, &reason);
    }
    let pass =
        |side| if side == 0 { time(&other, Ours::unwind) } else { time(x86_64, Ours::unwind) };
    if let Some([ours, theirs]) = harness.compare(&work, ["this", "x86-64"], pass) {
        harness.table.row(&work, ours).beside("our x86-64", theirs);
    }
}

/// Walks all samples twice, and times the second round.
fn time<A: Arch>(recording: &Samples<A>, walk: fn(&mut Ours<A>, &Sample<A>) -> usize) -> f64 {
    let (mut ours, mut watch) = (Ours::new(&recording.space, None), Stopwatch::default());
    recording.samples.iter().for_each(|sample| _ = walk(&mut ours, sample));
    for sample in &recording.samples {
        touch(sample);
        watch.time(|| walk(&mut ours, sample));
    }
    watch.nanoseconds_per_unit()
}
