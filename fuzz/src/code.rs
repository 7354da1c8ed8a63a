//! The unwinders that need nothing but machine code.

use unwind_code::CodeAnalysis;
use unwind_core::{Aarch64, Arch, Arm, I686, Riscv32, Riscv64, X86_64, for_architecture};
use unwind_fp::{ArmLayout, FramePointers};

use crate::recorded::Program;
use crate::{enforce, scenario};

pub fn x86_64(input: &[u8]) {
    enforce(scenario::<X86_64>(input).check(&CodeAnalysis::new()));
}

pub fn aarch64(input: &[u8]) {
    enforce(scenario::<Aarch64>(input).check(&CodeAnalysis::new()));
}

pub fn i686(input: &[u8]) {
    enforce(scenario::<I686>(input).check(&CodeAnalysis::new()));
}

pub fn riscv(input: &[u8]) {
    enforce(scenario::<Riscv64>(input).check(&CodeAnalysis::new()));
    enforce(scenario::<Riscv32>(input).check(&CodeAnalysis::new()));
}

pub fn a32(input: &[u8]) {
    arm(input, false);
}

pub fn thumb(input: &[u8]) {
    arm(input, true);
}

/// The first sample is in that state, or nobody says; its callers may be in either.
fn arm(input: &[u8], thumb: bool) {
    let scenario = scenario::<Arm>(input);
    if scenario.samples()[0].registers().thumb() != Some(!thumb) {
        enforce(scenario.check(&CodeAnalysis::new()));
    }
}

/// The first byte chooses the architecture as it would a program, and the second ARM's layout.
pub fn frame_pointers(input: &[u8]) {
    fn run_as<A: Arch>(unwinder: FramePointers, input: &[u8]) {
        let scenario = scenario::<A>(input);
        enforce(scenario.check(&unwinder.bare()));
        enforce(scenario.check(&unwinder));
    }
    let Some((&[_, layout], rest)) = input.split_first_chunk() else { return };
    let layouts = [ArmLayout::Apcs, ArmLayout::Gcc, ArmLayout::Aapcs, ArmLayout::ClangThumb];
    let layout = layouts.get(usize::from(layout % 8)).copied();
    let unwinder = layout.into_iter().fold(FramePointers::new(), FramePointers::with_arm_layout);
    for_architecture!(Program::chosen_by(input).recording.architecture(), A => run_as::<A>(unwinder, rest));
}
