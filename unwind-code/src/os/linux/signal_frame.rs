//! Linux's signal frames, where the trampoline has no tables.

use unwind_core::{
    Answer, Arch, Architecture, Caller, Cause, Code, FrameKind, Register, ReturnSite, Step,
    Unwinder,
};

/// The kernel's and qemu's trampolines have a page to themselves. Larger code is not probed.
const MAX_TRAMPOLINE_PAGE: u64 = 1 << 16;

/// Steps from a Linux signal trampoline to the frame that the signal interrupted.
///
/// A trampoline is known by its instructions. In a small mapping whose bytes are not known (ARM's
/// `[sigpage]`, or qemu's), it is known by the signal frame that lies on the stack.
#[derive(Clone, Copy, Debug, Default)]
#[non_exhaustive]
pub struct SignalFrames;

impl SignalFrames {
    /// The unwinder.
    pub const fn new() -> Self {
        Self
    }
}

impl<A: Arch> Unwinder<A> for SignalFrames {
    type Scratch = ();

    fn step(&self, step: &mut Step<'_, A>, _: &mut ()) -> Answer {
        step.code().code_at(step.address()).map_or(Answer::NotMine, |code| answer(step, &code))
    }
}

pub(crate) fn answer<A: Arch>(step: &mut Step<'_, A>, code: &Code<'_>) -> Answer {
    let range = code.range();
    let offset = if !code.bytes_from(range.start).is_empty() {
        by_instructions(step, code)
    } else if range.end.saturating_sub(range.start) <= MAX_TRAMPOLINE_PAGE {
        by_stack(step)
    } else {
        None
    };
    offset.map_or(Answer::NotMine, |offset| interrupted(step, offset).into())
}

// Where the saved registers start, from the trampoline's SP.
const X86_64_REGISTERS: u64 = 40;
const AARCH64_REGISTERS: u64 = 312;
const ARM_REGISTERS: u64 = 32;
/// With a `siginfo_t` in front, for a handler that asked for one.
const ARM_RT_REGISTERS: u64 = 160;

fn by_instructions<A: Arch>(step: &Step<'_, A>, code: &Code<'_>) -> Option<u64> {
    // An interrupted frame may be at the trampoline's second instruction.
    let distances: &[u64] = match (step.kind(), A::ID) {
        (FrameKind::Instruction, Architecture::X86_64) => &[0, 5, 7],
        (FrameKind::Instruction, Architecture::Aarch64) => &[0, 4],
        (FrameKind::Instruction, _) => &[4, 2, 0],
        _ => &[0],
    };
    let is_trampoline = |start, thumb| {
        step.thumb().unwrap_or(thumb) == thumb
            && code.return_site::<A>(start, thumb) == ReturnSite::SignalTrampoline
    };
    let mut starts = distances.iter().map(|&distance| step.address().wrapping_sub(distance));
    let start = starts.find(|&start| {
        is_trampoline(start, false) || (A::THUMB_FP.is_some() && is_trampoline(start, true))
    })?;
    Some(match (A::ID, code.bytes_from(start)) {
        (Architecture::X86_64, _) => X86_64_REGISTERS,
        (Architecture::Aarch64, _) => AARCH64_REGISTERS,
        (_, [173, ..] | [0x4f, 0xf0, 173, ..]) => ARM_RT_REGISTERS,
        _ => ARM_REGISTERS,
    })
}

fn by_stack<A: Arch>(step: &Step<'_, A>) -> Option<u64> {
    const FPSIMD_MAGIC: u32 = 0x4650_8001;
    const USER_MODE: u32 = 0x10;
    let offsets: &[u64] = match A::ID {
        Architecture::Aarch64 => &[AARCH64_REGISTERS],
        Architecture::Arm => &[ARM_REGISTERS, ARM_RT_REGISTERS],
        // There the C library brings the trampoline.
        _ => return None,
    };
    let sp = step.register(A::SP).ok()?;
    offsets.iter().copied().find(|&offset| {
        let at = |distance: u64| sp.wrapping_add(offset).wrapping_add(distance);
        let is_marked = match A::ID {
            Architecture::Aarch64 => step.read_u32(at(280)) == Ok(FPSIMD_MAGIC),
            // The status register, and the context's null link.
            _ => {
                step.read_u32(at(64)).is_ok_and(|cpsr| cpsr & 0xdf == USER_MODE)
                    && step.read_u32(at(0).wrapping_sub(28)) == Ok(0)
            }
        };
        let pc = step.read_word(at(A::WORD * u64::from(A::PC.number())));
        is_marked && pc.is_ok_and(|pc| step.code().code_at(pc).is_some())
    })
}

fn interrupted<A: Arch>(step: &mut Step<'_, A>, offset: u64) -> Result<Answer, Cause> {
    /// The DWARF numbers of the registers in the order of `struct sigcontext`.
    const X86_64_ORDER: [u16; 17] = [8, 9, 10, 11, 12, 13, 14, 15, 5, 4, 6, 3, 1, 0, 2, 7, 16];
    step.note(format_args!("a signal trampoline, with the saved registers at sp+{offset}"));
    let first = step.register(A::SP)?.wrapping_add(offset);
    let (mut pc, mut sp) = (0, 0);
    for index in 0..=A::PC.number() {
        let number = X86_64_ORDER.get(usize::from(index)).filter(|_| A::ID == Architecture::X86_64);
        let register = Register::new(number.copied().unwrap_or(index));
        let value = step.read_word(first.wrapping_add(A::WORD * u64::from(index)))?;
        pc = if register == A::PC { value } else { pc };
        sp = if register == A::SP { value } else { sp };
        step.restore(register, value);
    }
    let caller = Caller::interrupted(pc, sp);
    Ok(Answer::Caller(match A::ID {
        Architecture::Arm => caller.with_thumb(step.read_u32(first.wrapping_add(64))? & 0x20 != 0),
        _ => caller,
    }))
}
