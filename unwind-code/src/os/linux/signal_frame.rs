//! Linux's signal frames, where the trampoline has no tables.

use unwind_core::os::linux::RegisterLayout;
use unwind_core::{Answer, Arch, Architecture, Caller, Cause, Code, FrameKind, ReturnSite, Step};

/// The kernel's and qemu's trampolines have a page to themselves. Larger code is not probed.
const MAX_TRAMPOLINE_PAGE: u64 = 1 << 16;

/// The size of the `siginfo_t` that lies between SP and the context on most architectures. On ARM
/// only a handler that asked for it has one.
const SIGINFO_BYTES: u64 = 128;

pub(crate) fn answer<A: Arch>(step: &mut Step<'_, A>, code: &Code<'_>) -> Answer {
    let range = code.range();
    let offset = if !code.known_bytes().1.is_empty() {
        by_instructions(step, code)
    } else if range.end.saturating_sub(range.start) <= MAX_TRAMPOLINE_PAGE {
        by_stack(step)
    } else {
        None
    };
    offset.map_or(Answer::NotMine, |offset| interrupted(step, offset).into())
}

/// How far above SP the `ucontext_t` lies, if the frame's code is a trampoline.
fn by_instructions<A: Arch>(step: &Step<'_, A>, code: &Code<'_>) -> Option<u64> {
    // An interrupted frame may be at the trampoline's second instruction.
    let distances: &[u64] = match (step.kind(), A::ID) {
        (FrameKind::Instruction, Architecture::X86_64) => &[0, 5, 7],
        (
            FrameKind::Instruction,
            Architecture::Aarch64 | Architecture::Riscv64 | Architecture::Riscv32,
        ) => &[0, 4],
        (FrameKind::Instruction, Architecture::I686) => &[0, 1, 5, 6],
        (FrameKind::Instruction, Architecture::Arm) => &[4, 2, 0],
        _ => &[0],
    };
    let is_trampoline = |start, thumb| {
        step.thumb().unwrap_or(thumb) == thumb
            && code.return_site::<A>(start, thumb) == ReturnSite::SignalTrampoline
    };
    let mut starts = distances.iter().map(|&distance| step.address().wrapping_sub(distance));
    let start = starts.find(|&start| {
        is_trampoline(start, false) || (A::HAS_THUMB && is_trampoline(start, true))
    })?;
    match (A::ID, code.bytes_from(start)) {
        (Architecture::Aarch64 | Architecture::Riscv64 | Architecture::Riscv32, _) => {
            Some(SIGINFO_BYTES)
        }
        // Without `SA_SIGINFO` there are only the signal's number, which is popped first, and the
        // registers. Those lie five words into a context.
        (Architecture::I686, [0x58, ..]) => {
            Some(if start == step.address() { 16_u64 } else { 20 }.wrapping_neg())
        }
        // The handler's three arguments come first.
        (Architecture::I686, _) => Some(12 + SIGINFO_BYTES),
        // 173 is the number of `rt_sigreturn`.
        (Architecture::Arm, [173, ..] | [0x4f, 0xf0, 173, ..]) => Some(SIGINFO_BYTES),
        (Architecture::X86_64 | Architecture::Arm, _) => Some(0),
        _ => None,
    }
}

/// How far above SP the `ucontext_t` lies, if the stack holds one. This is for the architectures
/// on which the kernel brings the trampoline, in a page that no file holds.
fn by_stack<A: Arch>(step: &Step<'_, A>) -> Option<u64> {
    type HasMarks<A> = fn(&Step<'_, A>, u64) -> bool;
    let (offsets, has_marks): (&[u64], HasMarks<A>) = match A::ID {
        Architecture::Aarch64 => (&[SIGINFO_BYTES], has_aarch64_marks),
        Architecture::Arm => (&[0, SIGINFO_BYTES], has_arm_marks),
        Architecture::Riscv64 | Architecture::Riscv32 => (&[SIGINFO_BYTES], has_riscv_marks),
        Architecture::I686 => {
            (&[12 + SIGINFO_BYTES, 16_u64.wrapping_neg(), 20_u64.wrapping_neg()], has_i686_marks)
        }
        _ => return None,
    };
    let sp = step.register(A::SP).ok()?;
    let pc_index = RegisterLayout::signal_context(A::ID).index_of(A::PC)?;
    offsets.iter().copied().find(|&offset| {
        let context = sp.wrapping_add(offset);
        has_marks(step, context)
            && read_word(step, context, pc_index).is_ok_and(|pc| step.code().code_at(pc).is_some())
    })
}

/// The floating-point registers follow the others, and start with a magic number.
fn has_aarch64_marks<A: Arch>(step: &Step<'_, A>, context: u64) -> bool {
    step.read_u32(context.wrapping_add(464)) == Ok(0x4650_8001)
}

/// The saved status register says user mode, and the context links to no other.
fn has_arm_marks<A: Arch>(step: &Step<'_, A>, context: u64) -> bool {
    const USER_MODE: u64 = 0x10;
    let status = RegisterLayout::signal_context(A::ID).thumb_flag();
    status.is_some_and(|(index, _)| {
        read_word(step, context, index).is_ok_and(|cpsr| cpsr & 0xdf == USER_MODE)
    }) && read_word(step, context, 1) == Ok(0)
}

/// The information starts with a signal's number, and the context has no flags and no link.
fn has_riscv_marks<A: Arch>(step: &Step<'_, A>, context: u64) -> bool {
    step.read_u32(context.wrapping_sub(SIGINFO_BYTES))
        .is_ok_and(|signal| (1..=64).contains(&signal))
        && [0, 1].map(|index| read_word(step, context, index)) == [Ok(0); 2]
}

/// The context has SP twice, and the code segment is one of user mode.
fn has_i686_marks<A: Arch>(step: &Step<'_, A>, context: u64) -> bool {
    let [sp, code_segment, sp_again] =
        [12, 20, 22].map(|index| read_word(step, context, index).ok());
    sp == sp_again && matches!(code_segment.map(|it| it & 0xffff), Some(0x23 | 0x73))
}

fn read_word<A: Arch>(step: &Step<'_, A>, context: u64, index: usize) -> Result<u64, Cause> {
    step.read_word(context.wrapping_add(A::WORD * index as u64))
}

/// The frame whose registers the `ucontext_t` at SP + `offset` holds.
fn interrupted<A: Arch>(step: &mut Step<'_, A>, offset: u64) -> Result<Answer, Cause> {
    step.note(format_args!("a signal trampoline, with the saved context at sp{:+}", offset as i64));
    let layout = RegisterLayout::signal_context(A::ID);
    let context = step.register(A::SP)?.wrapping_add(offset);
    let (mut pc, mut sp) = (0, 0);
    for (index, register) in layout.registers() {
        let value = read_word(step, context, index)?;
        pc = if register == A::PC { value } else { pc };
        sp = if register == A::SP { value } else { sp };
        step.restore(register, value);
    }
    let caller = Caller::interrupted(pc, sp);
    Ok(Answer::Caller(match layout.thumb_flag() {
        Some((index, bit)) => caller.with_thumb(read_word(step, context, index)? & bit != 0),
        None => caller,
    }))
}
