//! Generated code in places where it is easily missed.

use serde_json::Value;

use super::{DWARF, RECORD};
use crate::test_dir::{TestDir, functions, succeeded};

pub(super) fn with_jit() -> TestDir {
    let dir = TestDir::new();
    dir.write("jit.c", include_str!("../jit.c")).run("cc -O1 -Wl,--build-id jit.c -o jit");
    dir
}

/// Most samples must be in the generated function, with their caller.
#[track_caller]
pub(super) fn assert_named(samples: &[Value]) {
    let named =
        samples.iter().filter(|sample| functions(sample).starts_with(&["generated", "main"]));
    assert!(2 * named.count() > samples.len(), "{}", samples[samples.len() / 2]);
}

#[test]
#[ignore = "needs perf"]
fn after_a_fork_in_a_file_and_after_a_load_without_bytes() {
    let dir = with_jit();
    for how in ["map,fork", "dump,fork", "map,file", "dump,file", "dump,bare"] {
        dir.run(&format!("{RECORD} {DWARF} -k mono -- ./jit {how}"));
        assert_named(&dir.samples(""));
    }
}

#[test]
#[ignore = "needs perf"]
fn after_perf_inject_under_a_strict_umask() {
    let dir = with_jit();
    dir.run(&format!("{RECORD} {DWARF} -k mono -- ./jit dump"));
    let inject = "umask 027; perf inject --jit -i perf.data -o injected; rm jit-*.dump";
    succeeded(dir.command("sh -ec").arg(inject).output().unwrap());
    assert_named(&dir.samples("injected"));
}
