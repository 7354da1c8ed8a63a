//! Recordings that perf makes.

mod advice;
mod binaries;
#[cfg(target_arch = "x86_64")]
mod containers;
#[cfg(target_arch = "x86_64")]
mod jit;
mod kinds;
mod node;
mod output;
#[cfg(target_arch = "x86_64")]
mod wine;
#[cfg(target_arch = "x86_64")]
mod word_sizes;

use serde_json::Value;

use crate::test_dir::{TestDir, functions};

/// Without `--no-bpf-event`, perf takes a second to exit. A later option overrides one here.
pub(crate) const RECORD: &str = "perf record -q --no-bpf-event -F 1000 -m 1024 -o perf.data";
const DWARF: &str = "-e cpu-clock:u --call-graph dwarf";

fn record(options: &str, mode: &str) -> TestDir {
    let dir = TestDir::with_workload("");
    dir.run(&format!("{RECORD} {options} -- ./workload {mode}"));
    dir
}

/// Every sample in `leaf` must be complete and have its true callers, and there must be some.
#[track_caller]
fn assert_true_stacks<'a>(samples: impl IntoIterator<Item = &'a Value>, caller: &str) {
    let in_leaf: Vec<_> =
        samples.into_iter().filter(|sample| functions(sample).starts_with(&["leaf"])).collect();
    assert!(in_leaf.len() >= 5, "{} samples in leaf", in_leaf.len());
    for sample in in_leaf {
        assert!(
            functions(sample).starts_with(&["leaf", "outer", caller])
                && sample["stop"] == "complete",
            "{sample}"
        );
    }
}
