//! The default chain at every instruction, on committed recordings and on fresh ones.

use unwind_core::{Aarch64, Arch, Arm, I686, Riscv32, Riscv64, X86_64};
use unwind_truth::{Recording, Verdict, check_contract};

use crate::cases::{CASES, NEWER_CASES, score};
use crate::committed;

/// What each case gives: its samples, then how many stacks are short, wrong, falsely complete, and
/// exact without saying so. `docs/accuracy.md` explains every miss.
///
/// No case may have more misses. When a change removes some, lower the numbers.
#[rustfmt::skip]
const PINNED: &[(&str, usize, [usize; 4])] = &[
    ("x86_64-c-gcc-loader",       18_500, [  0,  0,  0, 3]),
    ("x86_64-c-clang",             8_600, [  0,  0,  0, 3]),
    ("x86_64-c-musl-static",       6_800, [ 17,  0,  0, 2]),
    ("x86_64-cpp-gcc",             9_800, [  5,  0,  0, 3]),
    ("x86_64-cpp-clang",           9_750, [  9,  0,  0, 3]),
    ("aarch64-c-gcc-pac",          8_506, [  0,  0,  0, 0]),
    ("aarch64-c-clang-static",     8_751, [  0,  0,  0, 0]),
    ("aarch64-cpp-gcc",            9_588, [  4,  0,  0, 0]),
    ("arm-c-gcc-thumb",            9_311, [  1,  0,  0, 0]),
    ("arm-c-clang-a32",            9_498, [  1,  0,  0, 0]),
    ("arm-cpp-gcc-thumb",          8_937, [379,  0,  0, 0]),
    ("i686-c-gcc",                 9_533, [  0,  0,  0, 0]),
    ("i686-c-clang",               9_986, [  0,  0,  0, 0]),
    ("riscv64-c-gcc",              9_124, [  0,  0,  0, 0]),
    ("riscv64-c-gcc-routines",      8_974, [  0,  0,  0, 0]),
    ("riscv64-c-gcc-routines-s",    8_974, [  0,  0,  0, 0]),
    ("x86_64-bare-gcc",              783, [  0,  0,  0, 2]),
    ("x86_64-bare-clang-fp",         973, [  0,  0,  0, 2]),
    ("x86_64-bare-gcc-no-tables",    742, [  0,  0,  0, 2]),
    ("aarch64-bare-gcc-pac",         915, [  0,  0,  0, 0]),
    ("aarch64-bare-clang-fp",        897, [  0,  0,  0, 0]),
    ("arm-bare-gcc-thumb",           751, [  0,  0,  0, 0]),
    ("arm-bare-clang-a32",           779, [  0,  0,  0, 0]),
    ("arm-bare-clang-thumb-fp",      834, [  0,  0,  0, 0]),
    ("arm-bare-gcc-debug-frame",     746, [  0,  0,  0, 0]),
    ("i686-bare-gcc",                944, [  0,  0,  0, 0]),
    ("i686-bare-clang-no-tables",    985, [  0,  0,  0, 0]),
    ("riscv64-bare-gcc",           1_111, [  0,  0,  0, 0]),
    ("riscv64-bare-gcc-fp",        1_235, [  0,  0,  0, 0]),
    ("riscv32-bare-gcc",            1_063, [  0,  0,  0, 0]),
    ("riscv32-bare-gcc-no-tables",  1_065, [  0,  0,  0, 0]),
    ("pe-i686",                     1_493, [  6,  0,  0, 0]),
    ("pe-i686-fp",                  1_594, [  4,  0,  0, 0]),
    ("pe-x86_64",                  1_497, [  0,  0,  0, 0]),
    ("pe-x86_64-fp",               1_610, [  0,  0,  0, 0]),
    ("pe-x86_64-gcc",              1_470, [  0,  0,  0, 0]),
    ("pe-aarch64",                 1_371, [  0,  0,  0, 0]),
    ("pe-aarch64-fp",              1_403, [  0,  0,  0, 0]),
    ("macho-x86_64",               1_394, [  0,  0,  0, 0]),
    ("macho-x86_64-fp",            1_478, [  0,  0,  0, 0]),
    ("macho-aarch64",              1_320, [  0,  0,  0, 0]),
    ("macho-aarch64-fp",           1_349, [  0,  0,  0, 0]),
    ("macho-aarch64-fp-small",     1_335, [  2,  0,  0, 0]),
    ("llvm22-pe-x86_64-v2",        1_571, [  0,  0,  0, 0]),
    ("llvm22-pe-aarch64-pac",      1_472, [  0,  0,  0, 0]),
    ("llvm22-macho-x86_64",        1_377, [  0,  0,  0, 0]),
    ("llvm22-macho-aarch64",       1_318, [  0,  0,  0, 0]),
    ("llvm22-macho-aarch64-pac",   1_385, [  0,  0,  0, 0]),
];

fn assert_accurate(name: &str, recording: &Recording) {
    use Verdict::*;
    let &(_, samples, [short, wrong, falsely_complete, unproven]) =
        PINNED.iter().find(|pinned| pinned.0 == name).expect("every case is pinned");
    let score = score(recording).unwrap();
    // The C library picks its string functions by the processor, so the count varies a little.
    assert!(score.samples() >= samples * 9 / 10, "{name}: only {} samples", score.samples());
    let allowed = [(Short, short), (Wrong, wrong), (FalselyComplete, falsely_complete)];
    let never = [InexactSp, WrongSp, WrongKind, WrongWithoutGuess].map(|verdict| (verdict, 0));
    for (verdict, most) in allowed.into_iter().chain(never).chain([(Guessed, samples / 100)]) {
        let count = score.count(verdict);
        assert!(count <= most, "{name}: {count} stacks are {verdict:?}, and {most} were");
    }
    crate::rows::assert_as_good_as(&score, name, recording);
    // A miss that becomes a milder one is no regression, so this counts them all together.
    let (count, most) = (score.samples() - score.count(Complete), short + wrong + unproven);
    assert!(count <= most, "{name}: {count} stacks are not complete, and {most} were");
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
        let samples = recording.samples().unwrap().step_by(7);
        let samples: Vec<_> = samples.map(|(sample, truth)| sample.with_truth(truth)).collect();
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

#[test]
fn replays_i686() {
    replay::<I686>("i686-bare-");
}

#[test]
fn replays_riscv() {
    replay::<Riscv64>("riscv64-bare-");
    replay::<Riscv32>("riscv32-bare-");
}

#[test]
fn replays_windows_and_macos_code() {
    for case in NEWER_CASES {
        assert_accurate(case.0, &committed(&format!("guests/{}", case.0)));
    }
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

#[test]
#[ignore = "needs i686-linux-gnu-gcc, clang, lld and qemu-i386"]
fn steps_through_i686() {
    step_through("i686-");
}

#[test]
#[ignore = "needs riscv64-linux-gnu-gcc and qemu-user"]
fn steps_through_riscv() {
    step_through("riscv");
}

#[test]
#[ignore = "needs clang, lld, qemu-user, and gcc for mingw, aarch64-linux-gnu and i686-linux-gnu"]
fn steps_through_windows_code() {
    step_through("pe-");
}

#[test]
#[ignore = "needs clang, lld, aarch64-linux-gnu-gcc and qemu-aarch64"]
fn steps_through_macos_code() {
    step_through("macho-");
}
