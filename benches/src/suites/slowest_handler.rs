//! The longest that the sampler's handler holds up a thread of node, whose builtins have no tables.

use std::cell::LazyCell;
use std::path::Path;
use std::process::Command;

use crate::harness::Harness;
use crate::recordings::{WORKLOADS, build_release, missing_tool};

const WORK: &str = "signal, the sampler's slowest handler on node";

pub(crate) fn run(harness: &mut Harness) {
    if let Some(reason) = missing_tool(&["node"]) {
        return harness.table.skip(WORK, &reason);
    }
    let library = LazyCell::new(|| {
        build_release(&["--package", "unwind-benches", "--example", "timed_handler"])
            .join("examples/libtimed_handler.so")
    });
    let (sides, mut all) = (["sampler", "no budget"], [Vec::new(), Vec::new()]);
    let pass = |side: usize| {
        let times = handler_times(&library, sides[side]);
        all[side].extend(&times);
        times.into_iter().max().expect("a sample") as f64
    };
    if let Some([ours, unlimited]) = harness.compare(WORK, sides, pass) {
        let [our_tail, their_tail] = all.map(|mut times: Vec<u64>| {
            times.sort_unstable();
            times[times.len() * 999 / 1000] / 1000
        });
        let note = format!("99.9% take under {our_tail} µs, theirs {their_tail} µs");
        harness.table.row(WORK, ours).beside("our walk with no budget", unlimited).note(note);
    }
}

/// Nanoseconds in each handler, while node starts and works for half a second.
fn handler_times(library: &Path, handler: &str) -> Vec<u64> {
    let mut node = Command::new("node");
    node.args(["work.js", "0.5"]).current_dir(WORKLOADS);
    let output = node.env("LD_PRELOAD", library).env("TIMED_HANDLER", handler).output().unwrap();
    let text = String::from_utf8_lossy(&output.stderr);
    assert!(output.status.success(), "node: {}: {text}", output.status);
    text.lines().map(|line| line.parse().expect(line)).collect()
}
