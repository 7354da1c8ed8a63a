//! Which samples are shown: by event, time and thread.

use crate::builder::{Builder, CONTEXT_USER};
use crate::events_builder::EventsBuilder;
use crate::test_dir::{TestDir, assert_has, collapse};

/// The nth event has one sample, of weight 10 to the power of n.
fn with_events(names: &[&'static str]) -> TestDir {
    let mut builder = EventsBuilder::new(names, 0, 0);
    for id in 1..=names.len() as u64 {
        builder.sample(id, id, 7, 10_u64.pow(id as u32 - 1), &[2, CONTEXT_USER, 0x1000]);
    }
    let dir = TestDir::new();
    dir.write("perf.data", builder.pipe());
    dir
}

#[test]
fn the_parts_of_a_hybrid_cpus_event_are_one() {
    for (atom, core, whole) in [
        ("cpu_atom/cycles/", "cpu_core/cycles/", "cycles"),
        ("cpu_atom/cycles/Pu", "cpu_core/cycles/Pu", "cycles:Pu"),
        ("cpu_atom/cycles:P/", "cpu_core/cycles:P/", "cycles:P"),
        ("armv8_cortex_a53/cycles/", "armv8_cortex_a72/cycles/", "cycles"),
    ] {
        let dir = with_events(&[atom, "cpu_atom/instructions/", core]);
        for option in ["", "--event cycles"] {
            let report = dir.run(&format!("unwind report {option}")).out;
            assert_has(&report, &format!("2 samples of {whole} (101 events)"));
        }
        let part = dir.run(&format!("unwind report --event {core}")).out;
        assert_has(&part, &format!("1 samples of {core} (100 events)"));
        assert_has(&dir.run("unwind report").err, "use --event for cpu_atom/instructions/\n");
        assert_eq!(collapse(&dir.run("unwind script").out).values().sum::<u64>(), 101);
        assert_has(&dir.run("unwind report --format svg -o -").out, &format!("(101 {whole},"));
        assert_eq!(dir.samples("--event cycles")[1]["event"], core);
    }
}

#[test]
fn events_that_only_share_their_options_stay_apart() {
    let dir = with_events(&["cpu-clock/period=9/", "cpu-migrations/period=9/"]);
    assert_has(&dir.run("unwind report").out, "1 samples of cpu-clock/period=9/");
}

/// Samples at 500 s, 501 s, 502 s and 503 s, in three threads of two processes.
fn with_threads() -> TestDir {
    let mut builder = Builder::new();
    builder.exec(1, 7, b"server").fork(2, 7, 7, 8).exec(3, 9, b"a-very-long-nam");
    for (second, pid, tid) in [(500, 7, 7), (501, 7, 8), (502, 9, 9), (503, 7, 8)] {
        builder.sample(second * 1_000_000_000, pid, tid, &[0x1000]);
    }
    let dir = TestDir::new();
    dir.write("perf.data", builder.file());
    dir
}

#[test]
fn times_and_thread_names_choose_samples() {
    let dir = with_threads();
    for (options, expected) in [
        ("--from 501.0 --to 502.000000:", &[1, 2][..]),
        ("--from 501000000001", &[2, 3]),
        ("--to 501", &[0, 1]),
        ("--from 1500ms --to 2s", &[2]),
        ("--from 0.5 --to 1", &[1]),
        ("--from 2s --thread server", &[3]),
        ("--thread a-very-long-name-in-full --thread other", &[2]),
    ] {
        let indices: Vec<_> =
            dir.samples(options).iter().map(|s| s["index"].as_u64().unwrap()).collect();
        assert_eq!(indices, expected, "{options}");
    }
    assert_has(&dir.fail("unwind report --from 9s"), "--from; the samples lie from 500.0");
    assert_has(&dir.fail("unwind report --from 2s --to 1s"), "is later than --to");
    assert_has(&dir.fail("unwind report --thread serve"), "matches --thread");
    for time in ["soon", "s", "1.2.3", "1h", "99999999999999999999"] {
        let output = dir.command(&format!("unwind report --from {time}")).output().unwrap();
        assert_eq!(output.status.code(), Some(2), "{time}");
    }
}

#[test]
fn the_summary_lists_processes_and_their_threads() {
    let expected = "Processes and threads
  75.00% server (pid 7)
          50.00% server (tid 8)
          25.00% server (tid 7)
  25.00% a-very-long-nam (pid 9)

";
    assert_has(&with_threads().run("unwind report").out, expected);
}
