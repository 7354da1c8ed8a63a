//! Runs unwind codes, to find where the caller's registers are.

use core::mem;

use unwind_core::{Arch, Cause, Register};

use super::code::{Code, LR, Registers, Slot};
use crate::frame::{Resume, SavedFrame};

/// Stands for the base of SP after an allocation whose size is not known.
const UNKNOWN: Register = Register::new(u16::MAX);

/// `vector_words` is the size of an SVE vector, in units of 64 bits. If it is needed and not given,
/// this fails with [`Cause::UnknownRegister`].
pub(super) fn run<A: Arch>(
    codes: impl Iterator<Item = Result<Code, Cause>>,
    vector_words: Option<u16>,
) -> Result<SavedFrame, Cause> {
    let (mut frame, mut further_pairs) = (SavedFrame::new::<A>(), 0_u8);
    for code in codes {
        match (code?, vector_words) {
            (Code::Allocate(bytes), _) => frame.free(bytes)?,
            (Code::AllocateVectors(count), Some(words)) => {
                frame.free(8 * u32::from(words) * u32::from(count))?
            }
            (Code::AllocateVectors(_), None) => frame.count_from(UNKNOWN, 0),
            (Code::SaveNext, _) => further_pairs = further_pairs.saturating_add(1),
            (Code::Save(registers, slot), _) => {
                undo_save(&mut frame, registers, slot, mem::take(&mut further_pairs))?
            }
            (Code::SetFramePointer(distance), _) => frame.count_from(A::FP, distance),
            (Code::Context(context), _) => {
                context.leave(&mut frame)?;
                break;
            }
            (Code::CallIsOver, _) => frame.resume = Resume::BeforeInstruction,
            (Code::Nothing | Code::EndOfPart, _) => {}
        }
    }
    if frame.sp.base == UNKNOWN { Err(Cause::UnknownRegister) } else { Ok(frame) }
}

fn undo_save(
    frame: &mut SavedFrame,
    registers: Registers,
    slot: Slot,
    further_pairs: u8,
) -> Result<(), Cause> {
    let (offset, pushed) = match slot {
        Slot::At(offset) => (offset, 0),
        Slot::Pushed(size) => (0, size),
    };
    let mut save = |number: u16, index: u16| {
        frame.save(Register::new(number), frame.sp.plus(offset + 8 * u32::from(index))?)
    };
    match registers {
        Registers::One(number) => save(number.into(), 0)?,
        Registers::WithLr(number) => save(number.into(), 0).and(save(LR.into(), 1))?,
        Registers::Pair(first) => (0..2 + 2 * u16::from(further_pairs))
            .try_for_each(|index| save(u16::from(first) + index, index))?,
        Registers::Vectors => {}
    }
    frame.free(pushed)
}
