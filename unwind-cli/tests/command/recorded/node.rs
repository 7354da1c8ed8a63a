//! JavaScript that calls C++ that calls JavaScript.

use std::fs;

use serde_json::Value;

use super::RECORD;
use crate::test_dir::{TestDir, frames, functions};

/// V8 must not inline, or a true stack would lack callers too.
fn record_node(perf_options: &str, node_options: &str) -> Vec<Value> {
    let dir = TestDir::new();
    dir.write("chain.js", include_str!("../chain.js")).run(&format!(
        "{RECORD} -N -F 4000 -m 4096 -e cpu-clock:u --call-graph dwarf,16384 {perf_options} -- \
         node {node_options} --interpreted-frames-native-stack --no-turbo-inlining chain.js"
    ));
    let samples = dir.samples("");
    let _ = fs::remove_file(format!("/tmp/perf-{}.map", samples[0]["pid"]));
    samples
}

/// Checks what holds for both kinds of file, and returns the share of samples that skip a caller.
fn share_that_skips(samples: &[Value]) -> f64 {
    let fitting: Vec<_> =
        samples.iter().filter(|sample| sample["stop"] != "stack_copy_ended").collect();
    let complete = fitting.iter().filter(|sample| sample["stop"] == "complete").count();
    assert!(
        fitting.len() > 500 && complete * 1000 >= fitting.len() * 995,
        "{complete} of {}",
        fitting.len()
    );

    let chains = [
        ["main", "round", "parseAll", "revive", "leaf"],
        ["main", "round", "sortAll", "compare", "leaf"],
    ];
    let (mut through_cpp, mut skips) = (0, 0);
    for sample in fitting.iter().filter(|sample| sample["stop"] == "complete") {
        let names = functions(sample);
        assert!(
            names.iter().all(|name| !name.starts_with("0x") && *name != "[unknown]"),
            "{sample}"
        );
        let in_script = frames(sample).iter().zip(&names).filter(|(frame, name)| {
            frame["file"].as_str().is_some_and(|file| file.ends_with("chain.js"))
                && chains.concat().contains(name)
        });
        let ours: Vec<_> = in_script.rev().map(|(_, name)| *name).collect();
        let has_skipped = !chains.iter().any(|chain| chain.starts_with(&ours));
        let has_guessed = frames(sample).iter().any(|frame| frame["guessed"] == true);
        assert!(has_guessed || !has_skipped, "{sample}");
        skips += usize::from(has_skipped);
        let depth_of = |part| names.iter().position(|name| name.contains(part));
        if let [Some(callee), Some(builtin), Some(caller)] =
            ["revive", "Builtin_JsonParse", "parseAll"].map(depth_of)
        {
            assert!(callee < builtin && builtin < caller, "{sample}");
            through_cpp += 1;
        }
    }
    assert!(through_cpp > 0);
    skips as f64 / complete as f64
}

#[test]
#[ignore = "needs perf and node"]
fn with_a_perf_map() {
    // Without the code's bytes, a sample in a prologue loses one caller.
    let share = share_that_skips(&record_node("", "--perf-basic-prof"));
    assert!(share < 0.1, "{share}");
}

#[test]
#[ignore = "needs perf and node"]
fn with_a_jitdump() {
    let samples = record_node("-k mono", "--perf-prof --perf-prof-unwinding-info");
    let share = share_that_skips(&samples);
    assert!(share <= 0.001, "{share}");

    // `leaf` starts on line 2, and its loop is on line 4.
    let in_leaf = samples.iter().map(frames).filter(|frames| frames[0]["function"] == "leaf");
    let mut optimized = in_leaf.filter(|frames| frames[0]["tier"] == "optimized");
    assert!(optimized.any(|frames| frames[0]["line"] == 4 && frames[1]["method"] == "dwarf"));
}
