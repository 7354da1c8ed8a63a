//! Analysis that may not run to its end, or may not read all of the code.

use unwind_code::CodeAnalysis;
use unwind_core::*;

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
