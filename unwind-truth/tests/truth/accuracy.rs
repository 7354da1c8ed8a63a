//! The default chain at every instruction, on committed recordings and on fresh ones.

use unwind_core::{Aarch64, Arch, Arm, X86_64};
use unwind_truth::{Recording, Verdict, check_contract};

use crate::cases::{CASES, score};
use crate::committed;

fn assert_accurate(name: &str, recording: &Recording) {
    let score = score(recording).unwrap();
    // libgcc overwrites its own return address before it lands an exception. On ARM it does so
    // throughout its second phase, where the walk notices and stops.
    let (exact, wrong) = match (name.contains("-cpp-"), name.starts_with("arm-")) {
        (true, true) => (0.95, 0.001),
        (true, false) => (0.985, 0.01),
        (false, _) => (0.995, 0.001),
    };
    let shows = |verdict| {
        format!("{name}: {} of {} are {verdict:?}", score.count(verdict), score.samples())
    };
    assert!(score.samples() > 500, "{name}");
    assert!(score.share(Verdict::Exact) >= exact, "{}", shows(Verdict::Exact));
    for verdict in [Verdict::Wrong, Verdict::FalselyComplete] {
        assert!(score.share(verdict) <= wrong, "{}", shows(verdict));
    }
    for verdict in [Verdict::WrongSp, Verdict::WrongKind] {
        assert!(score.count(verdict) == 0, "{}", shows(verdict));
    }
    assert!(score.share(Verdict::InexactSp) <= 0.01, "{}", shows(Verdict::InexactSp));
    // The loader's start-up has no root that could be told.
    let complete = if name.ends_with("-loader") { 0.3 } else { 0.99 * exact };
    assert!(score.share(Verdict::Complete) >= complete, "{}", shows(Verdict::Complete));
}

fn names(prefix: &str) -> impl Iterator<Item = &'static str> {
    CASES.iter().map(|case| case.0).filter(move |name| name.starts_with(prefix))
}

fn replay<A: Arch>(prefix: &str) {
    assert!(names(prefix).count() >= 2);
    for name in names(prefix) {
        let recording = committed(name);
        assert_accurate(name, &recording);
        let space = recording.address_space::<A>().unwrap();
        let samples: Vec<_> =
            recording.samples().unwrap().step_by(7).map(|(sample, _)| sample).collect();
        assert_eq!(check_contract(&space, &space, &samples), Ok(()), "{name}");
    }
}

#[test]
fn replays_x86_64() {
    replay::<X86_64>("x86_64-bare-");
}

#[test]
fn replays_aarch64() {
    replay::<Aarch64>("aarch64-bare-");
}

#[test]
fn replays_arm() {
    replay::<Arm>("arm-bare-");
}

fn step_through(prefix: &str) {
    let folder = tempfile::tempdir().unwrap();
    let cases: Vec<_> = CASES.iter().filter(|case| case.0.starts_with(prefix)).collect();
    assert!(!cases.is_empty());
    for case in cases {
        assert_accurate(case.0, &case.record(folder.path()).unwrap());
    }
}

#[test]
#[ignore = "needs g++, clang, lld and musl-gcc, on x86-64"]
fn steps_through_x86_64() {
    step_through("x86_64-");
}

#[test]
#[ignore = "needs aarch64-linux-gnu-g++, clang, lld and qemu-aarch64"]
fn steps_through_aarch64() {
    step_through("aarch64-");
}

#[test]
#[ignore = "needs arm-linux-gnueabihf-g++, clang, lld and qemu-arm"]
fn steps_through_arm() {
    step_through("arm-");
}
