//! Binaries that are not where they were.

use std::fs;

use super::{DWARF, assert_true_stacks, record};
use crate::test_dir::{TestDir, assert_has, functions, json_lines};

/// perf hard-links a binary into its cache, so a rebuild must make a new file.
fn remove_workload(dir: &TestDir) {
    fs::remove_file(dir.path("workload")).unwrap();
}

#[test]
#[ignore = "needs perf"]
fn the_build_id_cache_has_a_deleted_or_rebuilt_binary() {
    let dir = record(DWARF, "");
    remove_workload(&dir);
    assert_true_stacks(&dir.samples(""), "main");
    dir.compile("-O0");
    fs::rename(dir.path(".debug"), dir.path("archive")).unwrap();
    assert_true_stacks(&dir.samples("--buildid-dir archive"), "main");
}

#[test]
#[ignore = "needs perf"]
fn a_missing_or_rebuilt_binary_is_named_once_and_not_used() {
    let dir = record(&format!("{DWARF} -N"), "");
    let count = dir.samples("").len();
    remove_workload(&dir);
    for cause in ["No such file", "build id"] {
        let printed = dir.run("unwind script --format json --no-inline");
        let samples = json_lines(&printed.out);
        assert_has(&printed.err, cause);
        assert_eq!((printed.err.matches("/workload").count(), samples.len()), (1, count));
        assert!(samples.iter().all(|sample| !functions(sample).contains(&"leaf")));
        assert_has(
            &dir.run("unwind report --no-inline").out,
            "stopped in workload, which is missing or has changed",
        );
        dir.compile("-O0");
    }
}

#[test]
#[ignore = "needs perf"]
fn without_a_build_id_a_rebuilt_binary_costs_a_warning() {
    let dir = record(&format!("{DWARF} -B -N"), "");
    assert_eq!(dir.run("unwind script --no-inline").err, "");
    remove_workload(&dir);
    dir.compile("-Dleaf=another");
    let warnings = dir.run("unwind script --no-inline").err;
    assert_has(&warnings, "no build id can show that it is the file that ran");
    assert_eq!(warnings.matches("/workload:").count(), 1);
}

#[test]
#[ignore = "needs perf"]
fn a_sysroot_stands_in_for_the_machine() {
    let dir = record(&format!("{DWARF} -N --buildid-all"), "");
    for path in
        dir.run("perf buildid-list").out.split_whitespace().filter(|word| word.starts_with('/'))
    {
        let copy = dir.path("device").join(&path[1..]);
        fs::create_dir_all(copy.parent().unwrap()).and_then(|()| fs::copy(path, copy)).unwrap();
    }
    remove_workload(&dir);
    assert_true_stacks(&dir.samples("--sysroot device"), "main");
}

#[test]
#[ignore = "needs perf"]
fn the_vdso() {
    let samples = record(DWARF, "vdso").samples("");
    let in_vdso: Vec<_> =
        samples.iter().filter(|sample| sample["frames"][0]["module"] == "[vdso]").collect();
    assert!(!in_vdso.is_empty());
    for sample in in_vdso {
        assert!(functions(sample).contains(&"outer") && sample["stop"] == "complete", "{sample}");
    }
}
