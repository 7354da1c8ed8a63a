//! Binaries that are not where they were.

use std::fs;

use super::{DWARF, assert_true_stacks, record};
use crate::test_dir::{Scene, assert_has, functions, json_lines};

/// perf hard-links a binary into its cache, so a rebuild must make a new file.
fn remove_workload(scene: &Scene) {
    fs::remove_file(scene.path("workload")).unwrap();
}

#[test]
#[ignore = "needs perf"]
fn the_build_id_cache_has_a_deleted_or_rebuilt_binary() {
    let scene = record(DWARF, "");
    remove_workload(&scene);
    assert_true_stacks(&scene.samples(""), "main");
    scene.compile("-O0");
    fs::rename(scene.path(".debug"), scene.path("archive")).unwrap();
    assert_true_stacks(&scene.samples("--buildid-dir archive"), "main");
}

#[test]
#[ignore = "needs perf"]
fn a_missing_or_rebuilt_binary_is_named_once_and_not_used() {
    let scene = record(&format!("{DWARF} -N"), "");
    let count = scene.samples("").len();
    remove_workload(&scene);
    for cause in ["No such file", "build id"] {
        let printed = scene.run("unwind script --format json --no-inline");
        let samples = json_lines(&printed.out);
        assert_has(&printed.err, cause);
        assert_eq!((printed.err.matches("/workload").count(), samples.len()), (1, count));
        assert!(samples.iter().all(|sample| !functions(sample).contains(&"leaf")));
        assert_has(
            &scene.run("unwind report --no-inline").out,
            "stopped in workload, which is missing or has changed",
        );
        scene.compile("-O0");
    }
}

#[test]
#[ignore = "needs perf"]
fn a_sysroot_stands_in_for_the_machine() {
    let scene = record(&format!("{DWARF} -N --buildid-all"), "");
    for path in
        scene.run("perf buildid-list").out.split_whitespace().filter(|word| word.starts_with('/'))
    {
        let copy = scene.path("device").join(&path[1..]);
        fs::create_dir_all(copy.parent().unwrap()).and_then(|()| fs::copy(path, copy)).unwrap();
    }
    remove_workload(&scene);
    assert_true_stacks(&scene.samples("--sysroot device"), "main");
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
