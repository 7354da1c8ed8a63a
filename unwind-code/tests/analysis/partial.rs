//! Analysis that may not run to its end, or may not read all of the code.

use unwind_code::CodeAnalysis;
use unwind_core::*;

use crate::listing::{START, assemble};
use crate::{ask, describe};

#[test]
fn the_walks_budget_ends_a_long_search() {
    // 1,000 times nop; ret
    let bytes = [vec![0x90; 1000], vec![0xc3]].concat();
    let regions = [Code::module(0x1000..0x2000).with_bytes(&bytes)];
    let (code, stack) = (CodeSlices::new(&regions), StackSlice::new(0x7000, &[]));
    let registers = Registers::<X86_64>::new(0x1000, 0x7000);
    let cause_with = |budget| {
        let (unwinder, mut workspace) = (CodeAnalysis::new(), Workspace::inline());
        let mut walk = Walk::new(&unwinder, &code, &stack, &registers, &mut workspace)
            .with_options(WalkOptions::new().with_analysis_budget(budget));
        walk.fill(&mut [Frame::default(); 4]).1.cause()
    };
    assert_eq!(cause_with(900), Some(Cause::OverBudget));
    assert_eq!(cause_with(1100), Some(Cause::StackCopyEnded));
}

/// How many walks with a budget of 1,000 it takes until one gets an answer, for each address in turn.
fn walks_until_answered(code: &dyn CodeMap, return_addresses: &[u64]) -> Vec<usize> {
    let (stack, mut workspace) = (StackSlice::new(0x7000, &[]), Workspace::inline());
    let mut is_over_budget = |address| {
        let (unwinder, registers) =
            (CodeAnalysis::new(), Registers::<X86_64>::at_return(address, 0x7000));
        let mut walk = Walk::new(&unwinder, code, &stack, &registers, &mut workspace)
            .with_options(WalkOptions::new().with_analysis_budget(1000));
        walk.fill(&mut [Frame::default(); 4]).1.cause() == Some(Cause::OverBudget)
    };
    let count = |&address: &u64| 1 + (0..100).take_while(|_| is_over_budget(address)).count();
    return_addresses.iter().map(count).collect()
}

#[test]
fn later_walks_go_on_with_a_function_and_all_its_addresses_gain() {
    // Neither call returns, so only the way from the prologue shows the frame.
    let body = "ffc0".repeat(10_000);
    let (bytes, _) = assemble::<X86_64>(&format!("c3 53 {body} 7404 ffd0 0f0b ffd1 0f0b"));
    let end = START + bytes.len() as u64;
    let regions = [Code::module(START..end).with_bytes(&bytes)];
    let walks = walks_until_answered(&CodeSlices::new(&regions), &[end - 6, end - 2]);
    assert!(matches!(walks[..], [10..=13, 1]), "{walks:?}");
}

#[test]
fn rows_do_not_outlive_their_bytes() {
    let mut workspace = Workspace::inline();
    for (prologue, rule) in [("4883ec08", "sp = rsp+16"), ("4883ec18", "sp = rsp+32")] {
        let (bytes, registers) = assemble::<X86_64>(&format!("c3 {prologue} ffd0 || 0f0b"));
        let regions = [Code::module(START..START + 9).with_bytes(&bytes)];
        let code = CodeSlices::new(&regions);
        let answer = ask(CodeAnalysis::new(), &code, &registers.unwrap(), &mut workspace);
        assert_eq!(describe::<X86_64>(answer), format!("{rule}, ra = [sp-8]"));
    }
}

#[test]
fn a_jump_out_of_the_copied_bytes_is_no_tail_call() {
    // push %rbx; nop <- the sample; jmp .+0x805
    let bytes = [0x53, 0x90, 0xe9, 0, 8, 0, 0];
    let regions = [Code::module(0x1000..0x9000).with_bytes_at(0x4000, &bytes)];
    let registers = Registers::<X86_64>::new(0x4001, 0x7000);
    let answer =
        ask(CodeAnalysis::new(), &CodeSlices::new(&regions), &registers, &mut Workspace::inline());
    assert_eq!(describe::<X86_64>(answer), "sp = rsp+16, ra = [sp-8]");
}
