//! Each way that people record.

use std::fs;
use std::io::{BufRead, BufReader};
use std::process::Stdio;

use super::{DWARF, RECORD, assert_true_stacks, record};
use crate::test_dir::{TestDir, assert_has, frames, functions, json_lines, succeeded, weights};

/// As many samples as perf itself finds, in time order, with true stacks and no warning.
#[track_caller]
fn assert_reads_whole(dir: &TestDir) {
    let printed = dir.run("unwind script --format json --no-inline");
    let samples = json_lines(&printed.out);
    assert_eq!(printed.err, "");
    assert_eq!(samples.len(), dir.run("perf script -F tid -G").out.lines().count());
    assert!(samples.is_sorted_by_key(|sample| sample["time"].as_u64()));
    assert_true_stacks(&samples, "main");
}

#[test]
#[ignore = "needs perf"]
fn plain_compressed_threaded_and_with_build_ids_in_mappings() {
    for options in ["", "-z", "--threads", "--buildid-mmap"] {
        assert_reads_whole(&record(&format!("{DWARF} {options}"), ""));
    }
}

#[test]
#[ignore = "needs perf"]
fn through_a_pipe() {
    let dir = TestDir::with_workload("");
    for options in ["", "-z"] {
        let line = format!("{RECORD} {DWARF} {options} -o - -- ./workload");
        let mut perf = dir.command(&line).stdout(Stdio::piped()).spawn().unwrap();
        let output = dir
            .command("unwind script --format json --no-inline -")
            .stdin(perf.stdout.take().unwrap())
            .output();
        assert!(perf.wait().unwrap().success());
        let printed = succeeded(output.unwrap());
        assert_eq!(printed.err, "");
        assert_true_stacks(&json_lines(&printed.out), "main");
    }
}

/// Records a workload that is already running, and returns its pid. `PID` stands for that.
fn record_running(dir: &TestDir, options: &str) -> u32 {
    let mut workload = dir.command("./workload long").stdout(Stdio::piped()).spawn().unwrap();
    BufReader::new(workload.stdout.take().unwrap()).read_line(&mut String::new()).unwrap();
    let options = options.replace("PID", &workload.id().to_string());
    let recorded = dir.command(&format!("{RECORD} -F 300 {options} -- sleep 1")).output();
    workload.kill().unwrap();
    workload.wait().unwrap();
    succeeded(recorded.unwrap());
    workload.id()
}

#[test]
#[ignore = "needs perf, and the right to sample the whole system"]
fn the_whole_system() {
    let dir = TestDir::with_workload("");
    // A small copy and no build ids keep as little as possible of the machine's other processes.
    let pid = record_running(&dir, "-a -B -N -e cpu-clock --call-graph dwarf,2048");
    let samples = dir.samples(&format!("--pid {pid}"));
    assert!(samples.iter().all(|sample| sample["cpu"].is_u64()));
    assert_true_stacks(&samples, "main");
}

#[test]
#[ignore = "needs perf"]
fn a_running_process() {
    let dir = TestDir::with_workload("");
    record_running(&dir, &format!("{DWARF} -p PID"));
    assert_reads_whole(&dir);
}

#[test]
#[ignore = "needs perf"]
fn several_events() {
    let dir = record(&format!("{DWARF} -e page-faults/period=50/u"), "faults");
    assert_reads_whole(&dir);
    let report = dir.run("unwind report --no-inline");
    assert_has(&report.out, "samples of cpu-clock:u");
    assert_has(&report.err, "use --event for page-faults");
    let faults = dir.run("unwind report --event page-faults --top 1 --no-inline").out;
    assert_has(&faults, "%  touch_pages  (workload)");
}

#[test]
#[ignore = "needs perf"]
fn the_members_of_a_group_weigh_what_perf_says() {
    let dir = record("-e {cpu-clock,page-faults}:Su --call-graph dwarf", "faults");
    let samples = dir.samples("");
    let ours = samples
        .iter()
        .map(|sample| format!("{} {}:", sample["period"], sample["event"].as_str().unwrap()));
    let by_perf = dir.run("perf script -G -F period,event").out;
    assert!(
        ours.eq(by_perf.lines().map(|line| line.split_whitespace().collect::<Vec<_>>().join(" ")))
    );
    assert_true_stacks(&dir.samples("--event page-faults"), "main");
}

#[test]
#[ignore = "needs perf, and the right to trace the scheduler"]
fn switches_weigh_the_time_off_the_cpu() {
    let dir = TestDir::with_workload("");
    // With a frequency, perf would sample only some of the switches.
    let record = RECORD.replace("-F 1000", "-e sched:sched_switch --call-graph dwarf");
    dir.run(&format!("{record} --switch-events -- ./workload sleep"));
    let stacks = weights(&dir.run("unwind report --format folded --no-inline").out);
    let milliseconds = |name| {
        stacks.iter().filter(|(stack, _)| stack.contains(name)).map(|s| s.1).sum::<u64>()
            / 1_000_000
    };
    // A thread also waits for a CPU, so a busy machine only adds to these.
    assert!(
        milliseconds(";sleep_long;") >= 290 && milliseconds(";sleep_briefly;") >= 5,
        "{stacks:?}"
    );
    assert_has(&dir.run("unwind report --no-inline").out, " s off the CPU)");
    dir.run(&format!("{record} -- ./workload sleep"));
    assert_has(&dir.run("unwind report --no-inline").err, "--switch-events");
}

#[test]
#[ignore = "needs perf, and the right to sample the kernel"]
fn kernel_frames_stand_above_user_frames() {
    let samples = record("-e cpu-clock --call-graph dwarf", "kernel").samples("");
    let reading: Vec<_> =
        samples.iter().filter(|sample| functions(sample).contains(&"vfs_read")).collect();
    let ours: Vec<_> =
        reading.iter().filter(|sample| functions(sample).contains(&"read_zeros")).collect();
    assert!(
        ours.len() >= 5 && 2 * ours.len() > reading.len(),
        "{} of {}",
        ours.len(),
        reading.len()
    );
    for sample in ours {
        let user = frames(sample).iter().position(|frame| frame["method"] != "kernel").unwrap();
        assert!(
            functions(sample)[user + 1..].starts_with(&["read_zeros", "outer", "main"]),
            "{sample}"
        );
        assert_eq!(
            (&frames(sample)[user]["kind"], &sample["stop"]),
            (&"ip".into(), &"complete".into())
        );
    }
}

#[test]
#[ignore = "needs perf"]
fn frame_pointers() {
    let dir = TestDir::with_workload("-O0 -fno-omit-frame-pointer");
    dir.run(&format!("{RECORD} -e cpu-clock:u --call-graph fp -- ./workload"));
    let samples = dir.samples("");
    let exact =
        samples.iter().filter(|sample| functions(sample).starts_with(&["leaf", "outer", "main"]));
    assert!(2 * exact.count() > samples.len());
    assert_has(&dir.run("unwind report --no-inline").out, "100.00% frame_pointer");
}

#[test]
#[ignore = "needs perf"]
fn a_process_tree_and_its_filters() {
    let dir = TestDir::with_workload("");
    fs::copy(dir.path("workload"), dir.path("second")).unwrap();
    dir.run(&format!("{RECORD} {DWARF} -- ./workload tree"));
    let samples = dir.samples("");
    let named = |name: &'static str| samples.iter().filter(move |sample| sample["thread"] == name);
    assert_true_stacks(named("worker"), "worker");
    assert_true_stacks(named("second"), "main");
    let (child, worker) =
        (&named("second").next().unwrap()["pid"], &named("worker").next().unwrap()["tid"]);
    assert_true_stacks(named("workload").filter(|sample| sample["pid"] == *child), "main");
    for (key, id) in [("pid", child), ("tid", worker)] {
        let expected = samples.iter().filter(|sample| sample[key] == *id);
        assert!(dir.samples(&format!("--{key} {id}")).iter().eq(expected));
    }
}

#[test]
#[ignore = "needs perf"]
fn lost_samples_are_reported() {
    let report = record(&format!("{DWARF} -m 32"), "stall").run("unwind report --no-inline");
    assert_has(&report.err, "samples were lost");
    assert_has(&report.out, "of samples were lost");
}

#[test]
#[ignore = "needs perf"]
fn a_file_that_is_cut_short() {
    for options in ["", "-z -m 64"] {
        // One buffer keeps the file in time order. With one for each CPU, a process that moved can
        // have its mappings written after all its samples, where the cut would take them.
        let dir = record(&format!("{DWARF} --per-thread {options}"), "");
        let bytes = fs::read(dir.path("perf.data")).unwrap();
        let [start, len] =
            [40, 48].map(|at| u64::from_le_bytes(bytes[at..at + 8].try_into().unwrap()) as usize);
        let printed = dir
            .write("cut", &bytes[..start + len * 9 / 10])
            .run("unwind script --format json --no-inline cut");
        assert_has(&printed.err, "cut short");
        assert_true_stacks(&json_lines(&printed.out), "main");
    }
}

#[test]
#[ignore = "needs perf"]
fn a_perf_that_was_killed() {
    let dir = TestDir::with_workload("");
    assert!(
        !dir.command(&format!("{RECORD} {DWARF} -m 64 -- ./workload kill"))
            .status()
            .unwrap()
            .success()
    );
    let printed = dir.run("unwind script --format json --no-inline");
    assert_has(&printed.err, "did not finish");
    assert_true_stacks(&json_lines(&printed.out), "main");
}

#[test]
#[ignore = "needs perf"]
fn without_call_graphs_or_samples() {
    assert_has(
        &record("-e cpu-clock:u", "").fail("unwind report --no-inline"),
        "without call graphs",
    );
    let dir = record("-e page-faults/period=1000000000/u --call-graph dwarf", "");
    assert_has(&dir.fail("unwind report --no-inline"), "no samples");
}
