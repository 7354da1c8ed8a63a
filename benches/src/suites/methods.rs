//! Each method alone: with every rule cached, and with none.

use std::cell::LazyCell;

use unwind_core::{Arch, Method};

use super::replay::{ReplayerPair, touch};
use crate::clock::Stopwatch;
use crate::harness::Harness;
use crate::peers::{Ours, Replayer};
use crate::recordings::{
    ARM_TOOLS, CPYTHON, NODE, Samples, arm_samples, arm_space_without_dwarf, missing_tool,
};

pub(crate) fn run(harness: &mut Harness) {
    for (program, methods) in
        [(CPYTHON, &[Method::Dwarf, Method::CodeAnalysis][..]), (NODE, &[Method::FramePointer])]
    {
        match missing_tool(&program.tools()) {
            Some(reason) => harness.table.skip(&format!("methods on {}", program.name), &reason),
            None => hits_and_misses(
                harness,
                program.name,
                &LazyCell::new(|| program.samples()),
                methods,
            ),
        }
    }
    if let Some(reason) = missing_tool(&ARM_TOOLS) {
        return harness.table.skip("methods on ARM", &reason);
    }
    let arm = LazyCell::new(arm_samples);
    hits_and_misses(harness, "ARM", &arm, &[Method::Dwarf, Method::Ehabi]);

    let (work, mut pair) = ("EHABI with code analysis, steady state", None);
    let new_pair = || {
        let ehabi = Ours::new(&arm_space_without_dwarf(), None);
        let dwarf = Ours::new(&arm.space, Some(Method::Dwarf));
        ReplayerPair::new([Box::new(ehabi), Box::new(dwarf)], &arm.samples)
    };
    let times = harness.compare(work, ["EHABI", "DWARF"], |side| {
        pair.get_or_insert_with(new_pair).time_steady(side)
    });
    if let (Some([ehabi, dwarf]), Some(pair)) = (times, &pair) {
        harness.table.row(work, ehabi).beside("our DWARF", dwarf).note(&pair.note);
    }
}

fn hits_and_misses<A: Arch>(
    harness: &mut Harness,
    program: &str,
    recording: &LazyCell<Samples<A>, impl FnOnce() -> Samples<A>>,
    methods: &[Method],
) {
    for &method in methods {
        for (state, hits) in [("hit", true), ("miss", false)] {
            let work = format!("method {method} on {program}, {state}");
            if let Some(ours) = harness.measure(&work, "ours", || time(recording, method, hits)) {
                harness.table.row(&work, ours);
            }
        }
    }
}

fn time<A: Arch>(recording: &Samples<A>, method: Method, hits: bool) -> f64 {
    let (mut ours, mut watch) = (Ours::new(&recording.space, Some(method)), Stopwatch::default());
    for sample in recording.samples.iter().step_by(8) {
        touch(sample);
        if hits {
            ours.unwind(sample);
        } else {
            ours.workspace.clear();
        }
        watch.time(|| ours.unwind(sample));
    }
    watch.nanoseconds_per_unit()
}
