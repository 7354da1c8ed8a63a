//! Stages share their work on a frame.

use std::cell::Cell;

use unwind_code::{Scratch, Stages};
use unwind_core::*;

struct Records;

impl Unwinder<X86_64> for Records {
    type Scratch = ();

    fn step(&self, _: &mut Step<'_, X86_64>, _: &mut ()) -> Answer {
        Answer::Rule(Abi::SystemV.frame_record(X86_64::ID).unwrap())
    }
}

/// Analysis, and then frame records if it has them.
struct AnalysisThen(Option<Records>);

impl Unwinder<X86_64> for AnalysisThen {
    type Scratch = Scratch<X86_64>;

    fn step(&self, step: &mut Step<'_, X86_64>, scratch: &mut Scratch<X86_64>) -> Answer {
        step.ask_in_turn(
            &mut (Stages::new(scratch), &self.0),
            &[
                |(stages, _), step| stages.analysis(step, &None::<Records>),
                |(stages, records), step| stages.last_resort(step, records),
            ],
        )
    }
}

#[test]
fn the_last_resort_follows_no_instruction_again() {
    // call the next; hlt; then a function that never returns: push %rbp; mov %rsp, %rbp;
    // nop <- the sample; call *%rax; ud2
    let bytes = [0xe8, 1, 0, 0, 0, 0xf4, 0x55, 0x48, 0x89, 0xe5, 0x90, 0xff, 0xd0, 0x0f, 0x0b];
    let regions = [Code::module(0x1000..0x100f).with_bytes(&bytes)];
    let code = CodeSlices::new(&regions);
    let words = [0, 0x1005_u64].map(u64::to_le_bytes).concat();
    let stack = StackSlice::new(0x7000, &words);
    let registers = Registers::<X86_64>::new(0x100a, 0x7000).with(X86_64::FP, 0x7000);
    let without_prologue =
        [Code::module(0x1000..0x1006), Code::module(0x100a..0x100f).with_bytes(&bytes[10..])];

    let walk = |code: &dyn CodeMap, records| {
        let instructions = Cell::new(0);
        let count = |note: Note<'_>| {
            instructions.set(instructions.get() + u32::from(matches!(note, Note::Instruction(_))))
        };
        let (unwinder, mut workspace) = (AnalysisThen(records), Workspace::inline());
        let walk = Walk::new(&unwinder, code, &stack, &registers, &mut workspace);
        let caller = walk.with_options(WalkOptions::new().with_observer(&count)).nth(1);
        (caller.map(|frame| frame.method()), instructions.get())
    };
    assert_eq!(walk(&code, Some(Records)).0, Some(Method::CodeAnalysis));
    let code = CodeSlices::new(&without_prologue);
    let (caller, followed) = walk(&code, None);
    assert!(caller.is_none() && followed > 0);
    assert_eq!(walk(&code, Some(Records)), (Some(Method::FramePointer), followed));
}

#[test]
fn the_last_resort_finds_a_call_at_which_the_frame_pointer_is_intact() {
    // xor %ebp, %ebp; call *%rax; ud2, and the same with two `nop`s in place of the first.
    let [loses, keeps] = [[0x31, 0xed], [0x90, 0x90]].map(|[a, b]| [a, b, 0xff, 0xd0, 0x0f, 0x0b]);
    for (first, second) in [(loses, keeps), (keeps, loses)] {
        // The sample is at a `jne` over the first branch.
        let bytes = [&[0x75, 6][..], &first, &second].concat();
        let regions =
            [Code::module(0x1000..0x1006), Code::module(0x2000..0x200e).with_bytes(&bytes)];
        let words = [0, 0x1005_u64].map(u64::to_le_bytes).concat();
        let (code, stack) = (CodeSlices::new(&regions), StackSlice::new(0x7000, &words));
        let registers = Registers::<X86_64>::new(0x2000, 0x7000).with(X86_64::FP, 0x7000);
        let (unwinder, mut workspace) = (AnalysisThen(Some(Records)), Workspace::inline());
        let caller = Walk::new(&unwinder, &code, &stack, &registers, &mut workspace).nth(1);
        assert_eq!(caller.map(|frame| frame.address()), Some(0x1005));
    }
}

#[test]
fn the_last_resort_answers_though_the_rejected_guess_was_remembered() {
    // call the next; hlt; then a function that never returns: push %rbx; nop <- the sample;
    // call *%rax; ud2
    let bytes = [0xe8, 1, 0, 0, 0, 0xf4, 0x53, 0x90, 0xff, 0xd0, 0x0f, 0x0b];
    let regions = [Code::module(0x1000..0x100c).with_bytes(&bytes)];
    let code = CodeSlices::new(&regions);
    let registers = Registers::<X86_64>::new(0x1007, 0x7000).with(X86_64::FP, 0x7010);
    let (unwinder, mut workspace) = (AnalysisThen(Some(Records)), Workspace::inline());
    // What the slot holds in which the analysis expects the return address. A record lies above it.
    let cases = [(0x1005, Method::CodeAnalysis), (0, Method::FramePointer)];
    for (slot, method) in cases.repeat(2) {
        let words = [0, slot, 0, 0x1005_u64].map(u64::to_le_bytes).concat();
        let stack = StackSlice::new(0x7000, &words);
        let caller = Walk::new(&unwinder, &code, &stack, &registers, &mut workspace).nth(1);
        assert_eq!(caller.map(|frame| frame.method()), Some(method), "with {slot:#x}");
    }
}
