//! `unwind-compat`, as a plain release build makes it, beside the libunwind that it stands in for.

use std::cell::LazyCell;
use std::path::Path;
use std::process::{Command, Stdio};
use std::time::Instant;

use super::live::{STACKS, compare, time};
use crate::harness::Harness;
use crate::peers::{LIBUNWIND, LocalApi, Tracer};
use crate::recordings::{build_release, missing_tool, run as run_command};

/// The one on the `PATH` may be a wrapper, which heaptrack would then record instead.
const PYTHON: &str = "/usr/bin/python3";

type Way = fn(LocalApi) -> Box<dyn Tracer>;

pub(crate) fn run(harness: &mut Harness) {
    let Some(libunwind) = LocalApi::open(LIBUNWIND) else {
        return harness.table.skip("the drop-in", "needs libunwind.so.8");
    };
    let path = LazyCell::new(|| {
        let folder = build_release(&["--package", "unwind-compat"]);
        folder.join("libunwind_compat.so").display().to_string()
    });
    let ways =
        [("unw_backtrace", LocalApi::backtrace as Way), ("unw_step loop", LocalApi::step_loop)];
    for (name, way) in ways {
        let mut sides = LazyCell::new(|| [LocalApi::open(&path).unwrap(), libunwind].map(way));
        for (kind, stacks, calls) in STACKS {
            for depth in [8, 64] {
                let work = format!("drop-in, {name}, {kind}, {depth} frames");
                let pass = |side: usize| time(&mut *sides[side], stacks, depth, calls);
                if let Some([ours, theirs]) = harness.compare(&work, ["ours", "libunwind"], pass) {
                    let [first, second] = &mut *sides;
                    let note = compare([&mut **first, &mut **second], stacks, depth);
                    harness.table.row(&work, ours).beside("libunwind", theirs).note(note);
                }
            }
        }
    }

    const WORK: &str = "drop-in, heaptrack on CPython";
    if let Some(reason) = missing_tool(&["heaptrack", PYTHON]) {
        return harness.table.skip(WORK, &reason);
    }
    let pass = |side| time_heaptrack(if side == 0 { &path } else { "" });
    if let Some([ours, theirs]) = harness.compare(WORK, ["ours", "libunwind"], pass) {
        harness.table.row(WORK, ours).beside("libunwind", theirs);
    }
}

/// The wall time of a whole recording, in nanoseconds.
fn time_heaptrack(preload: &str) -> f64 {
    let mut command = Command::new("heaptrack");
    command.arg("-o").arg(Path::new(env!("CARGO_TARGET_TMPDIR")).join("heaptrack"));
    command.args([PYTHON, "allocate.py"]).stdout(Stdio::null()).stderr(Stdio::null());
    let start = Instant::now();
    run_command(command.env("LD_PRELOAD", preload).env("PYTHONMALLOC", "malloc"));
    start.elapsed().as_nanos() as f64
}
