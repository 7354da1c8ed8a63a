//! Stopping a running process.

use std::panic::{AssertUnwindSafe, catch_unwind};
use std::process::Command;

use unwind_remote::unwind_core::{Arch, for_architecture};
use unwind_remote::{Error, Options, Process, Warning};

use crate::target::{Program, describe};

const RESTING: &str = "rest main _start: complete";

#[test]
fn every_thread_of_a_deadlock_has_its_stack() {
    let running = Program::new().start("deadlock 20");
    running.expect_state('S');
    let stacks = running.stacks();
    assert_eq!((stacks.len(), &*stacks[0]), (21, RESTING));
    assert!(stacks[1..].iter().all(|stack| stack == "take_lock: complete"), "{stacks:?}");
    running.expect_state('S');
}

#[test]
fn one_thread_gives_its_registers_and_memory() {
    let running = Program::new().start("deadlock 2");
    let (process, tid) = (&running.process, running.process.threads()[1]);
    assert_eq!(Process::open(tid).unwrap().pid(), process.pid());
    let read = process.stop_thread(tid, |thread| {
        assert!(thread.is_stopped() && (thread.tid(), thread.name()) == (tid, "target"));
        let sp = for_architecture!(process.architecture().unwrap(), A => {
            assert_eq!(A::ID, process.architecture().unwrap());
            thread.registers::<A>().unwrap().sp()
        });
        [process.read(sp, &mut [0; 64]), process.read(0, &mut [0; 64])]
    });
    assert_eq!(read.unwrap(), [64, 0]);
    assert!(matches!(process.stop_thread(1, |_| ()), Err(Error::NoSuchProcess(1))));
}

#[test]
fn a_stopped_process_stays_stopped() {
    let running = Program::new().start("rest");
    running.expect_state('S');
    let kill = format!("kill -STOP {}", running.child.id());
    assert!(Command::new("sh").args(["-c", &kill]).status().unwrap().success());
    running.expect_state('T');
    assert_eq!(running.stacks(), [RESTING]);
    running.expect_state('T');
}

#[test]
fn a_panic_lets_the_process_go_on() {
    let running = Program::new().start("rest");
    let stop_and_panic = || running.process.stop_all(|_| panic!("on purpose"));
    assert!(catch_unwind(AssertUnwindSafe(stop_and_panic)).is_err());
    running.expect_state('S');
}

#[test]
fn no_signal_is_lost() {
    let mut running = Program::new().start("signals");
    for _ in 0..1000 {
        assert_eq!(running.process.stop_all(<[_]>::len).unwrap(), 1);
    }
    assert_eq!(running.child.try_wait().unwrap(), None);
}

#[test]
fn a_second_tracer_is_told_of_the_first() {
    let running = Program::new().start("rest");
    let second = running.process.stop_all(|_| running.process.stop_all(|_| ())).unwrap();
    assert!(matches!(second, Err(Error::AlreadyTraced { .. })), "{second:?}");
}

#[test]
fn a_thread_in_uninterruptible_sleep_is_given_up_on() {
    let running = Program::new().start("vfork");
    for _ in 0..2 {
        running.expect_state('D');
        let mut stacks = Vec::new();
        let warnings =
            running.process.for_each_stack(&Options::new(), |it| stacks.push(describe(it)));
        assert!(matches!(warnings.unwrap()[..], [Warning::NotStopped(_)]));
        assert_eq!(stacks.len(), 1);
    }
}

#[test]
fn a_process_may_outlive_its_main_thread() {
    let running = Program::new().start("leaderless");
    running.expect_state('Z');
    let stacks = running.stacks();
    assert!(
        matches!(&stacks[..], [only] if only.ends_with("rest run_rest: complete")),
        "{stacks:?}"
    );
}

#[test]
fn a_program_that_was_replaced_is_read_from_the_process() {
    let program = Program::new();
    let running = program.start("rest");
    running.expect_state('S');
    std::fs::remove_file(&program.path).unwrap();
    program.build("cc -O0");
    assert_eq!(running.stacks(), [RESTING]);
}

#[test]
#[cfg(target_arch = "x86_64")]
fn generated_code_is_read_from_the_process() {
    let running = Program::new().start("generated");
    running.expect_state('S');
    assert_eq!(running.stacks(), ["rest [no module] run_generated_code main _start: complete"]);
}
