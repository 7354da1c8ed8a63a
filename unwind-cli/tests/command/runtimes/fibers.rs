//! The first frame of a fiber is a root.

use super::samples::{Sample, Samples};
use super::with_programs;

#[test]
#[ignore = "needs perf and ruby"]
fn of_ruby() {
    let samples = Samples::by_perf(&with_programs(&["fibers.rb"]), "ruby fibers.rb");
    samples.assert_complete(98.0);
    assert!(samples.all.iter().filter(|sample| !sample.has("ruby_run_node")).count() > 500);
}

#[test]
#[ignore = "needs perf and Boost.Context"]
fn of_boost_and_makecontext() {
    let dir = with_programs(&["fibers.cpp"]);
    dir.run("c++ -O2 fibers.cpp -o fibers -lboost_context");
    for kind in ["boost", "ucontext"] {
        let samples = Samples::by_perf(&dir, &format!("./fibers {kind}"));
        let in_fiber = samples.all.iter().filter(|sample| sample.has("spin")).collect();
        let is_right =
            |it: &Sample| it.is_complete() && it.has("in_fiber") && !it.has("__libc_start");
        samples.assert_share("right in the fiber", 100.0, in_fiber, is_right);
    }
}
