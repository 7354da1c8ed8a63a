//! Recording. Where perf events are refused, these run by ptrace, and must pass all the same.

use std::collections::BTreeMap;
use std::time::Duration;

use unwind_remote::{Recorder, Summary};

use crate::target::{Program, describe};

/// The milliseconds of each stack, with its process and thread.
type Weights = BTreeMap<(String, i32, i32), f64>;

fn record(recorder: Recorder, arguments: &str) -> (Weights, Summary, Option<i32>) {
    let (program, mut weights) = (Program::new(), Weights::new());
    let (mut child, summary) = recorder
        .record_command(&mut program.command(arguments), |stack| {
            let key = (describe(stack), stack.pid(), stack.tid());
            *weights.entry(key).or_default() += stack.weight() as f64 / 1e6;
        })
        .unwrap();
    (weights, summary, child.wait().unwrap().code())
}

fn share(weights: &Weights, end: &str) -> f64 {
    let matching = weights.iter().filter(|((stack, ..), _)| stack.ends_with(end));
    matching.map(|(_, weight)| weight).sum::<f64>() / weights.values().sum::<f64>()
}

#[test]
fn threads_and_children_are_followed_by_either_clock() {
    for is_wall_clock in [false, true] {
        let (weights, _, status) = record(Recorder::new().with_wall_clock(is_wall_clock), "family");
        let owner = |stack| {
            weights.keys().find(|key| key.0 == stack).unwrap_or_else(|| panic!("{weights:?}"))
        };
        let (thread, child) =
            (owner("spin run_spin: complete"), owner("spin main _start: complete"));
        assert!(thread.1 != thread.2 && thread.1 != child.1, "{weights:?}");
        assert_eq!(status, Some(7));
    }
}

#[test]
fn a_stack_of_ten_mebibytes_is_complete() {
    let (weights, summary, _) = record(Recorder::new(), "deep");
    assert!(share(&weights, "spin descend: complete") > 0.5 && summary.stops() > 0, "{weights:?}");
}

#[test]
fn waiting_is_weighed_by_time_and_needs_one_stop() {
    let (weights, summary, _) = record(Recorder::new().with_wall_clock(true), "sleep");
    let [long, short] =
        ["long", "short"].map(|it| share(&weights, &format!("{it}_sleep main _start: complete")));
    assert!(long > 3.0 * short && short > 0.0, "{weights:?}");
    assert!(summary.stops() < 100, "{summary:?}");
}

#[test]
fn a_running_process_is_sampled_for_a_while_and_goes_on() {
    let (running, mut stacks) = (Program::new().start("spin 60000"), Vec::new());
    let recorder = Recorder::new().with_duration(Duration::from_millis(300));
    let mut add = |stack: &unwind_remote::Stack<'_>| {
        stacks.push((stack.thread_name().to_owned(), describe(stack)))
    };
    recorder.record_process(&running.process, &mut add).unwrap();
    assert!(stacks.contains(&("target".into(), "spin main _start: complete".into())), "{stacks:?}");
    running.expect_state('R');
}
