use std::collections::BTreeMap;

use super::{Running, with_target};
use crate::test_dir::{TestDir, assert_has, frames, functions, json_lines};

#[test]
fn equal_stacks_are_shown_once_with_their_lines() {
    let dir = with_target();
    let target = Running::start(&dir, "./target deadlock 3");
    target.expect_states("S");
    let text = dir.run(&format!("unwind stack --pid {}", target.0.id())).out;
    assert!(
        text.starts_with(&format!(
            "process {0}: 4 threads\n\n1 thread: {0} (target)\n",
            target.0.id()
        )),
        "{text}"
    );
    assert_has(&text, "\n3 threads: ");
    assert_eq!(text.matches("take_lock at ").count(), 1, "{text}");
    assert_has(&text, "target.c:");

    let threads =
        json_lines(&dir.run(&format!("unwind stack --format json --pid {}", target.0.id())).out);
    assert_eq!((threads.len(), &threads[3]["stop"]), (4, &"complete".into()));
    assert!(functions(&threads[3]).contains(&"take_lock"));
}

#[test]
fn what_is_no_process_or_core_is_refused() {
    let dir = TestDir::new();
    assert_has(
        &dir.fail("unwind stack --pid 2000000000"),
        "no running process or thread 2000000000",
    );
    assert_has(
        &dir.write("text", "hello").fail("unwind stack text"),
        "text: not a usable core file",
    );
    assert_has(&dir.fail("unwind stack ."), "not a regular file");
}

type Addresses = BTreeMap<u64, Vec<u64>>;

fn hex(text: &str) -> Option<u64> {
    u64::from_str_radix(text.strip_prefix("0x")?, 16).ok()
}

fn ours(dir: &TestDir, arguments: &str) -> Addresses {
    let threads = json_lines(&dir.run(&format!("unwind stack --format json {arguments}")).out);
    let addresses = |thread| {
        frames(thread).iter().map(|it| hex(it["address"].as_str().unwrap()).unwrap()).collect()
    };
    threads.iter().map(|thread| (thread["tid"].as_u64().unwrap(), addresses(thread))).collect()
}

/// Reads text in which `marker` and an id start each thread, and a line's last word is an address.
fn theirs(text: &str, marker: &str) -> Addresses {
    let thread = |part: &str| {
        let tid = part.split(|it: char| !it.is_ascii_digit()).next()?.parse().ok()?;
        let lines = part.lines().filter(|line| line.starts_with('#'));
        Some((tid, lines.filter_map(|line| hex(line.split(' ').next_back()?)).collect()))
    };
    text.split(marker).skip(1).filter_map(thread).collect()
}

const GDB_SCRIPT: &str = "
set backtrace past-main on
python
for thread in gdb.selected_inferior().threads():
    thread.switch()
    print('TID', thread.ptid[1])
    frame = gdb.newest_frame()
    while frame:
        if frame.type() not in (gdb.INLINE_FRAME, gdb.TAILCALL_FRAME):
            print('#', hex(frame.pc()))
        frame = frame.older()
end
";

#[track_caller]
fn assert_agrees(dir: &TestDir, [of_unwind, of_elfutils, of_gdb]: [&str; 3], threads: usize) {
    let ours = ours(dir, of_unwind);
    assert_eq!(ours.len(), threads);
    assert_eq!(ours, theirs(&dir.run(&format!("eu-stack -q {of_elfutils}")).out, "TID "));
    let gdb = dir.write("script", GDB_SCRIPT).run(&format!("gdb -nx -batch -x script {of_gdb}"));
    assert_eq!(ours, theirs(&gdb.out, "TID "));
}

#[test]
#[ignore = "needs eu-stack, gdb, and kernel.core_pattern to be `core`"]
fn it_agrees_with_elfutils_and_gdb() {
    let dir = with_target();
    for (mode, threads) in [("deadlock 199", 200), ("handler", 1)] {
        let target = Running::start(&dir, &format!("./target {mode}"));
        target.expect_states("S");
        let (pid, core) = (format!("-p {}", target.0.id()), format!("core.{}", target.0.id()));
        assert_agrees(&dir, [&pid; 3], threads);
        dir.run(&format!("gcore {}", target.0.id()));
        assert_agrees(&dir, [&core, &format!("--core {core}"), &format!("target {core}")], threads);
    }
    dir.write(
        "crash",
        "ulimit -c 65536; sh -c 'echo $$ >pid; exec ./target crash'; mv core.$(cat pid) core || :",
    );
    dir.run("sh crash");
    assert_agrees(&dir, ["core", "--core core", "target core"], 1);
    assert_has(&dir.run("unwind stack core").out, "(target), received SIGSEGV");
}
