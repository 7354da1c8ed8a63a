use std::fs;
use std::process::Stdio;
use std::time::Duration;

use super::{Running, with_target};
use crate::test_dir::{TestDir, assert_has};

#[test]
fn the_commands_streams_and_status_pass_through() {
    let dir = with_target();
    dir.write("script", "cat; ./target family").write("input", "hello\n");
    let input = fs::File::open(dir.path("input")).unwrap();
    let output = dir.command("unwind record -- sh script").stdin(input).output().unwrap();
    assert_eq!((output.status.code(), &output.stdout[..]), (Some(7), &b"hello\nready\n"[..]));
    assert_has(&String::from_utf8_lossy(&output.stderr), "spin  (target)");
    assert_has(&fs::read_to_string(dir.path("profile.svg")).unwrap(), "run_spin");
}

#[test]
fn an_interrupt_ends_the_recording_and_still_writes_it() {
    let dir = with_target();
    let mut recorder =
        Running::start(&dir, "unwind record --wall -o a.folded -- ./target spin 60000");
    std::thread::sleep(Duration::from_millis(500));
    dir.write("script", format!("kill -INT {}", recorder.0.id())).run("sh script");
    assert_eq!(recorder.0.wait().unwrap().code(), Some(128 + 15));
    assert_has(&fs::read_to_string(dir.path("a.folded")).unwrap(), "main;spin");
}

#[test]
fn a_command_that_is_not_there_is_named() {
    assert_has(
        &TestDir::new().fail("unwind record -- ./absent"),
        "cannot record ./absent: No such file",
    );
}

fn refusing(what: &str, dir: &TestDir) -> String {
    dir.write("refuse.c", include_str!("refuse.c")).run("cc refuse.c -o refuse");
    format!(
        "./refuse {what} {} record -o a.folded -- ./target spin 300",
        env!("CARGO_BIN_EXE_unwind")
    )
}

#[test]
fn without_perf_events_it_uses_ptrace_and_says_so() {
    let dir = with_target();
    assert_has(&dir.run(&refusing("perf", &dir)).err, "threads were stopped with ptrace");
    assert_has(&fs::read_to_string(dir.path("a.folded")).unwrap(), "main;spin");
}

#[test]
fn without_either_it_names_the_settings() {
    let dir = with_target();
    let output = dir.command(&refusing("both", &dir)).output().unwrap();
    assert_eq!(output.status.code(), Some(1));
    for setting in ["kernel.perf_event_paranoid", "kernel.yama.ptrace_scope"] {
        assert_has(&String::from_utf8_lossy(&output.stderr), setting);
    }
}

/// The second target ends if it misses a signal.
#[test]
fn being_killed_at_any_moment_leaves_the_process_running() {
    let dir = with_target();
    let targets =
        ["deadlock 50", "signals"].map(|mode| Running::start(&dir, &format!("./target {mode}")));
    for round in 0..200_u64 {
        let (target, command) = (
            &targets[round as usize % 2],
            ["stack", "record --wall -F 10000"][round as usize / 2 % 2],
        );
        let mut unwind = dir.command(&format!("unwind {command} --pid {}", target.0.id()));
        let unwind = Running(unwind.stdout(Stdio::null()).stderr(Stdio::null()).spawn().unwrap());
        std::thread::sleep(Duration::from_micros(round * 7919 % 40_000));
        drop(unwind);
        target.expect_states("RS");
    }
}
