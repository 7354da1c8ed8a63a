//! Stacks whose frames are known.

use std::hint::black_box;
use std::sync::Mutex;

use unwind_sampler::stack_merge::{self, Label, stack_marker};
use unwind_sampler::*;

use super::codegen::{Function, Style};
use super::support::*;

// They are so short that many samples fall in prologues and epilogues.
#[inline(never)]
fn chain_outer() {
    for round in 0..1000 {
        black_box(chain_middle(round));
    }
}

#[inline(never)]
fn chain_middle(x: u64) -> u64 {
    black_box([x; 12]);
    chain_inner(x) + chain_inner(!x)
}

#[inline(never)]
fn chain_inner(x: u64) -> u64 {
    black_box(x) % 1009
}

#[test]
fn every_sample_has_its_true_callers() {
    let _turn = take_turn();
    for (clock, count) in [(Clock::Wall, 1000), (Clock::Cpu, 100)] {
        let samples = samples_of(clock, count, chain_outer);
        let chain = ["chain_outer", "chain_middle", "chain_inner"];
        let depths: Vec<_> =
            samples.iter().map(|sample| depth_in(&chain, sample.stack())).collect();
        assert!(depths.contains(&2) && depths.contains(&3));
    }
}

#[inline(never)]
fn native_host(enter: impl Fn() -> usize) {
    label!("the label");
    interpreter(&enter);
}

#[inline(never)]
fn interpreter(enter: &dyn Fn() -> usize) {
    stack_marker!();
    let _frame = stack_merge::current().push(Label::interpreted("the script", 1));
    black_box(enter());
}

#[inline(never)]
extern "C" fn native_builtin(count: usize) -> usize {
    spin(count / 8);
    black_box(0)
}

/// The samples in the generated code, or below it.
fn samples_in(function: Function, enter: impl Fn() -> usize + Sync) -> Vec<Sample> {
    let is_in_it = |sample: &Sample| {
        sample.stack().frames().iter().any(|it| function.range().contains(&it.address()))
    };
    let sampler = start(Clock::Wall);
    let mut samples = beside(
        || native_host(&enter),
        |worker| {
            sampler.select(worker).unwrap();
            gather(&sampler, 300, is_in_it)
        },
    );
    samples.retain(is_in_it);
    samples
}

#[test]
fn labels_and_generated_code_stand_in_order() {
    let (_turn, function) = (take_turn(), Function::compile(Style::Bare));
    register_jit(JitRange::new(function.range(), "the jit code").with_bytes(function.code));
    let chain = ["the label", "interpreter", "the script", "the jit code", "native_builtin"];
    let samples = samples_in(function, || function.call(100_000, native_builtin));
    let depths: Vec<_> = samples.iter().map(|sample| depth_in(&chain, sample.stack())).collect();
    assert!(depths.iter().all(|&depth| depth >= 4) && depths.contains(&4) && depths.contains(&5));
}

#[test]
fn a_resume_point_leads_past_code_that_is_only_named() {
    let (_turn, function) = (take_turn(), Function::compile(Style::Bare));
    register_jit(JitRange::new(function.range(), "the jit code"));
    for sample in samples_in(function, || function.enter(100_000, native_builtin)) {
        assert_eq!(sample.stack().stop(), Stop::RootAfterGap, "{:#?}", names(sample.stack()));
    }
}

#[test]
fn unregistered_code_is_read() {
    static TAKEN: Mutex<Option<Stack>> = Mutex::new(None);
    extern "C" fn capture_here(_: usize) -> usize {
        *TAKEN.lock().unwrap() = Stack::capture().ok();
        black_box(0)
    }
    let function = Function::compile(Style::Bare);
    native_host(|| function.call(1, capture_here));
    let chain = ["the label", "interpreter", "the script", "[jit code]", "capture_here"];
    assert_eq!(depth_in(&chain, TAKEN.lock().unwrap().as_ref().unwrap()), chain.len());
}

#[test]
fn a_backtrace_has_the_frames_of_a_capture() {
    let (stack, mut buffer) = (Stack::capture().unwrap(), [Frame::default(); 128]);
    let (frames, stop) = backtrace(&mut buffer).unwrap();
    assert_eq!((&frames[1..], stop), (&stack.frames()[1..], Stop::Complete));
}
