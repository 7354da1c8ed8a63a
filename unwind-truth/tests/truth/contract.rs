//! Each unwinder here breaks the contract in one way, and must be caught.

use std::hint::black_box;
use std::sync::atomic::{AtomicU64, Ordering};

use unwind_core::{
    Answer, Arch, Caller, Code, CodeSlices, Frame, FrameKind, Location, Method, Registers, Rule,
    StackPointer, Step, Unwinder, X86_64,
};
use unwind_truth::{Sample, Violation, check_contract};

struct Scripted<F>(F);

impl<F: Fn(&mut Step<'_, X86_64>, &mut u64) -> Answer + Sync> Unwinder<X86_64> for Scripted<F> {
    type Scratch = u64;

    fn step(&self, step: &mut Step<'_, X86_64>, scratch: &mut u64) -> Answer {
        self.0(step, scratch)
    }
}

fn check(
    script: impl Fn(&mut Step<'_, X86_64>, &mut u64) -> Answer + Sync,
) -> Result<(), Violation> {
    let regions = [Code::module(0x1000..0x2000)];
    let stack = [0x1100, 0x1200, 0x1300, 0x1400_u64].map(u64::to_le_bytes).concat();
    let sample = Sample::new(Registers::new(0x1800, 0x7000)).with_stack(0x7000, stack);
    check_contract(&Scripted(script), &CodeSlices::new(&regions), &[sample])
}

/// Every word of the stack is a return address, and the true frames are at these.
fn check_against(truth: &[u64], answer: Answer) -> Result<(), Violation> {
    let regions = [Code::module(0x1000..0x2000)];
    let stack = [0x1100, 0x1200_u64].map(u64::to_le_bytes).concat();
    let frame =
        |&address| Frame::new(address, StackPointer::Unknown, FrameKind::Return, Method::Custom);
    let sample = Sample::new(Registers::new(0x1800, 0x7000))
        .with_stack(0x7000, stack)
        .with_truth(truth.iter().map(frame).collect());
    check_contract(
        &Scripted(|_: &mut Step<'_, X86_64>, _: &mut u64| answer),
        &CodeSlices::new(&regions),
        &[sample],
    )
}

#[test]
fn a_frame_may_be_skipped_or_false_only_after_a_guess() {
    let (both, neither) = ([0x1800, 0x1100, 0x1200], [0x1800, 0x1300]);
    assert_eq!(check_against(&both, frame_of(8)), Ok(()));
    let skipped = check_against(&both, frame_of(16));
    assert!(matches!(skipped, Err(Violation::SkippedFrame(it)) if it.address() == 0x1100));
    let invented = check_against(&neither, frame_of(8));
    assert!(matches!(invented, Err(Violation::FalseFrame(it)) if it.address() == 0x1100));
    assert_eq!(check_against(&both, frame_of(16).guessed()), Ok(()));
    assert_eq!(check_against(&neither, frame_of(8).guessed()), Ok(()));
}

fn frame_of(bytes: i32) -> Answer {
    Answer::Rule(Rule::new(Method::Custom, X86_64::SP, bytes, Location::Saved(-8)))
}

#[test]
fn a_plain_rule_passes() {
    assert_eq!(check(|_, _| frame_of(8)), Ok(()));
}

#[test]
fn a_declared_switch_may_lower_sp() {
    let down = Caller::new(Method::Custom, 0x1500, 0x6000).on_another_stack();
    assert_eq!(
        check(|step, _| if step.address() == 0x1800 { Answer::Caller(down) } else { Answer::Root }),
        Ok(())
    );
}

#[test]
fn allocating_is_caught() {
    assert_eq!(check(|_, _| frame_of(*black_box(Box::new(8)))), Err(Violation::Allocated));
}

#[test]
fn endless_scanning_is_caught() {
    let result = check(|step, _| {
        let found = (0..100_000).any(|offset| step.read_word(0x7000 + offset) == Ok(7));
        if found { Answer::Root } else { Answer::NotMine }
    });
    assert_eq!(result, Err(Violation::OverBudget));
}

#[test]
fn an_answer_that_depends_on_old_scratch_is_caught() {
    let result = check(|_, steps| {
        *steps += 1;
        frame_of(if *steps < 6 { 8 } else { 16 })
    });
    assert!(matches!(result, Err(Violation::Inconsistent(_))), "{result:?}");
}

#[test]
fn an_answer_that_depends_on_hidden_state_is_caught() {
    let steps = AtomicU64::new(0);
    let result =
        check(|_, _| frame_of(if steps.fetch_add(1, Ordering::Relaxed) == 0 { 16 } else { 8 }));
    assert!(matches!(result, Err(Violation::Inconsistent(_))), "{result:?}");
}
