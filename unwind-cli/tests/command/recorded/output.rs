//! What each command makes of a real recording.

use super::{DWARF, record};
use crate::test_dir::{assert_has, collapse, functions, weights};

#[test]
#[ignore = "needs perf"]
fn inferno_collapses_script_to_our_folded_stacks() {
    let dir = record(DWARF, "");
    for (option, chain) in [("", ";main;outer;middle;leaf "), ("--no-inline", ";main;outer;leaf ")]
    {
        let folded = dir.run(&format!("unwind report --format folded {option}")).out;
        assert_has(&folded, chain);
        // A collapser takes the end of `library+0xoffset` for an offset into a symbol.
        let without_offsets = folded.lines().map(|line| {
            let (stack, weight) = line.rsplit_once(' ').unwrap();
            let names: Vec<_> =
                stack.split(';').map(|name| name.split("+0x").next().unwrap()).collect();
            format!("{} {weight}\n", names.join(";"))
        });
        let collapsed = collapse(&dir.run(&format!("unwind script {option}")).out);
        assert_eq!(collapsed, weights(&without_offsets.collect::<String>()));
        let by_perf = collapse(&dir.run("perf script --no-inline").out);
        assert_eq!(collapsed.values().sum::<u64>(), by_perf.values().sum::<u64>());
    }
}

#[test]
#[ignore = "needs perf"]
fn a_small_copy_gets_advice_and_an_explanation() {
    let dir = record(DWARF, "deep");
    let report = dir.run("unwind report").out;
    assert_has(&report, "ran out of copied stack: record with `--call-graph dwarf,32768`");
    assert_has(&report, "leaf  (workload)");
    assert_has(
        &dir.run("unwind report --format folded").out,
        ";[incomplete: the copy of the stack ran out];deep;outer;",
    );

    let samples = dir.samples("");
    let sample =
        samples.iter().find(|sample| functions(sample) == ["leaf", "outer", "deep"]).unwrap();
    let explained = dir.run(&format!("unwind explain --sample {}", sample["index"])).out;
    for part in ["#0 0x", "leaf+0x", "rule (dwarf)", "#2 0x", "stop: the copy of the stack ran out"]
    {
        assert_has(&explained, part);
    }
    assert_eq!(dir.run(&format!("unwind explain --time {}", sample["time"])).out, explained);
    assert!(!dir.run("unwind explain").out.contains("stop: complete"));
    assert_has(&dir.fail("unwind explain --sample 999999"), "no such sample");
}

#[test]
#[ignore = "needs perf"]
fn compare_shows_that_frame_pointers_fail_without_them() {
    let table = record(DWARF, "").run("unwind compare").out;
    let column = |method: &str, index: usize| -> f64 {
        let row = table.lines().find_map(|line| line.strip_prefix(method)).unwrap();
        row.split_whitespace().nth(index).unwrap().trim_end_matches('%').parse().unwrap()
    };
    assert!(column("default chain", 0) > 90.0 && column("default chain", 1) == 100.0, "{table}");
    assert!(column("dwarf", 1) > 90.0 && column("dwarf", 4) > 0.0, "{table}");
    assert!(column("frame_pointer", 0) < 10.0, "{table}");
}
