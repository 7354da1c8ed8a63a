//! The whole `unwind script` command beside `perf script`.

use std::cell::{Cell, LazyCell};
use std::mem;
use std::path::Path;
use std::process::{Command, Stdio};
use std::time::Instant;

use crate::harness::Harness;
use crate::recordings::{CPYTHON, build_release, missing_tool};

pub(crate) fn run(harness: &mut Harness) {
    if let Some(reason) = missing_tool(&CPYTHON.tools()) {
        return harness.table.skip("the whole tool", &reason);
    }
    let unwind = LazyCell::new(|| build_release(&["--package", "unwind-cli"]).join("unwind"));
    let works = [("tool, script --no-inline", &["--no-inline"][..]), ("tool, script", &[])];
    for (work, options) in works {
        let peak = Cell::new(0);
        let mut measure = |who, command: &dyn Fn() -> Command| {
            let time = harness.measure(work, who, || {
                time(command().arg(CPYTHON.perf_data()).args(options), &peak)
            });
            Some((time?, peak.take() >> 10))
        };
        let ours = measure("ours", &|| command(&unwind, &["script"]));
        let theirs = measure("perf", &|| command(Path::new("perf"), &["script", "-i"]));
        if let (Some((ours, our_peak)), Some((theirs, their_peak))) = (ours, theirs) {
            let note = format!("peak resident {our_peak} MiB, theirs {their_peak} MiB");
            harness.table.row(work, ours).beside("perf script", theirs).note(note);
        }
    }
}

fn command(program: &Path, arguments: &[&str]) -> Command {
    let mut command = Command::new(program);
    command.args(arguments).stdout(Stdio::null()).stderr(Stdio::null());
    command
}

/// Gives the wall time in nanoseconds, and sets `peak` to the most KiB that were resident.
#[expect(clippy::zombie_processes, reason = "`wait4` waits for it")]
fn time(command: &mut Command, peak: &Cell<i64>) -> f64 {
    let start = Instant::now();
    let child = command.spawn().unwrap();
    let mut status = -1;
    // SAFETY: a zeroed `rusage` is valid, and `wait4` writes only to its two arguments.
    let usage = unsafe {
        let mut usage: libc::rusage = mem::zeroed();
        libc::wait4(child.id() as libc::pid_t, &mut status, 0, &mut usage);
        usage
    };
    assert_eq!(status, 0, "{command:?}");
    peak.set(usage.ru_maxrss);
    start.elapsed().as_nanos() as f64
}
