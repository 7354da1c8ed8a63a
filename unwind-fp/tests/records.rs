//! Chains of frame records, built in place.

use unwind_core::*;
use unwind_fp::{ArmLayout, FramePointers};

fn walk<A: Arch>(
    unwinder: &impl Unwinder<A>,
    text: &[u8],
    registers: Registers<A>,
    words: &[u64],
) -> (Vec<(u64, StackPointer)>, Stop) {
    let bytes: Vec<u8> = words
        .iter()
        .flat_map(|word| word.to_le_bytes().into_iter().take(A::WORD as usize))
        .collect();
    let regions = [Code::module(0x1000..0x2000).with_bytes(text)];
    let (code, stack, mut workspace) =
        (CodeSlices::new(&regions), StackSlice::new(0x7000, &bytes), Workspace::inline());
    let mut buffer = [Frame::default(); 8];
    let (frames, stop) =
        Walk::new(unwinder, &code, &stack, &registers, &mut workspace).fill(&mut buffer);
    (frames[1..].iter().map(|frame| (frame.address(), frame.sp())).collect(), stop)
}

use StackPointer::{AtLeast, Exact};

#[test]
fn the_last_record_counts_and_a_zero_link_is_no_root() {
    let registers = Registers::<X86_64>::new(0x1000, 0x7000).with(X86_64::FP, 0x7000);
    let (frames, stop) =
        walk(&FramePointers::new().bare(), &[], registers, &[0x7010, 0x1100, 0, 0x1200]);
    assert_eq!(
        (frames, stop),
        (
            vec![(0x1100, Exact(0x7010)), (0x1200, Exact(0x7020))],
            Stop::Short(Cause::ImplausibleCaller)
        )
    );
}

#[test]
fn a_record_that_points_at_itself_ends_the_walk() {
    let registers = Registers::<X86_64>::new(0x1000, 0x7000).with(X86_64::FP, 0x7000);
    assert_eq!(walk(&FramePointers::new(), &[], registers, &[0x7000, 0x1100]).0.len(), 1);
}

#[test]
fn an_aarch64_record_gives_a_bound_and_may_be_signed() {
    let registers = Registers::<Aarch64>::new(0x1000, 0x7000).with(Aarch64::FP, 0x7000);
    let (frames, _) = walk(
        &FramePointers::new(),
        &[],
        registers,
        &[0x7020, 0x003f_0000_0000_1100, 0, 0, 0, 0x1200],
    );
    assert_eq!(frames, [(0x1100, AtLeast(0x7010)), (0x1200, AtLeast(0x7030))]);
}

#[test]
#[cfg(feature = "aarch64")]
fn the_code_gives_the_exact_sp() {
    // bl; ldp x29, x30, [sp], #48; ret
    let text = [0x9400_0000_u32, 0xa8c3_7bfd, 0xd65f_03c0].map(u32::to_le_bytes).concat();
    let registers = Registers::<Aarch64>::at_return(0x1004, 0x7000).with(Aarch64::FP, 0x7000);
    assert_eq!(
        walk(&FramePointers::new(), &text, registers, &[0, 0x1004]).0,
        [(0x1004, Exact(0x7030))]
    );
}

#[test]
#[cfg(feature = "x86-64")]
fn only_the_bare_chain_skips_the_caller_of_a_prologue() {
    // 0x1000: push %rbp; mov %rsp, %rbp; call; call; pop %rbp; ret
    let text = [0x55, 0x48, 0x89, 0xe5, 0xe8, 0, 0, 0, 0, 0xe8, 0, 0, 0, 0, 0x5d, 0xc3];
    let registers = Registers::<X86_64>::new(0x1000, 0x7000).with(X86_64::FP, 0x7008);
    let words = [0x1009, 0, 0x100e];
    assert_eq!(
        walk(&FramePointers::new(), &text, registers, &words).0,
        [(0x1009, Exact(0x7008)), (0x100e, Exact(0x7018))]
    );
    assert_eq!(
        walk(&FramePointers::new().bare(), &text, registers, &words).0,
        [(0x100e, Exact(0x7018))]
    );
}

#[test]
fn each_arm_layout_is_walked_and_recognised() {
    let cases: [(_, _, u64, &[u64], _); 4] = [
        (
            ArmLayout::Apcs,
            11,
            0x700c,
            &[0x701c, 0x7010, 0x1100, 0x1008, 0, 0x7020, 0x1200, 0x1008],
            [Exact(0x7010), Exact(0x7020)],
        ),
        (
            ArmLayout::Gcc,
            11,
            0x7004,
            &[0x700c, 0x1100, 0, 0x1200],
            [AtLeast(0x7008), AtLeast(0x7010)],
        ),
        (
            ArmLayout::Aapcs,
            11,
            0x7000,
            &[0x7008, 0x1100, 0, 0x1200],
            [AtLeast(0x7008), AtLeast(0x7010)],
        ),
        (
            ArmLayout::ClangThumb,
            7,
            0x7000,
            &[0x7008, 0x1101, 0, 0x1201],
            [AtLeast(0x7008), AtLeast(0x7010)],
        ),
    ];
    for (layout, register, fp, words, [first, second]) in cases {
        let registers = Registers::<Arm>::new(0x1000, 0x7000)
            .with(Register::new(register), fp)
            .with_thumb(register == 7);
        for unwinder in [FramePointers::new().with_arm_layout(layout), FramePointers::new()] {
            assert_eq!(
                walk(&unwinder, &[], registers, words).0,
                [(0x1100, first), (0x1200, second)],
                "{layout:?}"
            );
        }
    }
}

#[test]
#[cfg(feature = "arm")]
fn a_recognised_layout_is_applied_to_the_frame_that_the_prologue_builds() {
    // 0x1000: push {r11, lr}; mov r11, sp; bl; bl
    let text =
        [0xe92d_4800_u32, 0xe1a0_b00d, 0xeb00_0000, 0xeb00_0000].map(u32::to_le_bytes).concat();
    let registers =
        Registers::<Arm>::new(0x1000, 0x7000).with(Arm::FP, 0x7000).with(Register::new(14), 0x100c);
    let (frames, _) = walk(&FramePointers::new(), &text, registers.with_thumb(false), &[0, 0x1010]);
    assert_eq!(frames[0].0, 0x100c);
}

#[test]
fn a_walk_without_code_checks_needs_no_code_map() {
    let words = [0x7010, 0x1234, 0, 0x1567_u64].map(u64::to_le_bytes).concat();
    let (stack, no_code) = (StackSlice::new(0x7000, &words), CodeSlices::new(&[]));
    let registers = Registers::<X86_64>::new(0x1100, 0x7000).with(X86_64::FP, 0x7000);
    let (unwinder, mut workspace) = (FramePointers::new(), Workspace::inline());
    let walk = Walk::new(&unwinder, &no_code, &stack, &registers, &mut workspace)
        .with_options(WalkOptions::new().without_code_checks());
    assert!(walk.map(|frame| frame.address()).eq([0x1100, 0x1234, 0x1567]));
}
