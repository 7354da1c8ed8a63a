//! Epilogues. Each frees the allocation with one instruction, pops registers, and leaves.
//!
//! Before that first instruction the frame is still as in the function's body, so only the rest
//! has to be recognised.

use unwind_core::{Arch, Cause};

use super::prologue::leave_machine_frame;
use super::record::{Chain, Operation, Record, register};
use crate::frame::SavedFrame;
use crate::tables::{Function, Tables};

/// No epilogue has more instructions: it pops each register at most once.
const MAX_INSTRUCTIONS: usize = 18;
const POP_RSP: u8 = 0x5c;

/// How a run of pops ends.
#[derive(Clone, Copy)]
pub(super) enum Exit {
    /// With a return or a tail call.
    Certain,
    /// With a jump to this RVA, which may be a tail call.
    JumpTo(u32),
}

/// The frame, if the `code` that lies at `rva` has the form of the rest of an epilogue.
pub(super) fn read<A: Arch>(code: &[u8], rva: u32) -> Option<(SavedFrame, Exit)> {
    let (mut frame, mut rest) = (SavedFrame::new::<A>(), code);
    for _ in 0..MAX_INSTRUCTIONS {
        let jump = |after: &[u8], distance: i32| {
            let next = rva.wrapping_add((code.len() - after.len()) as u32);
            Exit::JumpTo(next.wrapping_add_signed(distance))
        };
        let exit = match *rest {
            [opcode @ 0x58..=0x5f, ref after @ ..] if opcode != POP_RSP => {
                frame.pop(register(opcode & 7)).ok()?;
                rest = after;
                continue;
            }
            [rex @ 0x40..=0x4f, opcode @ 0x58..=0x5f, ref after @ ..] => {
                frame.pop(register(rex << 3 | opcode & 7)).ok()?;
                rest = after;
                continue;
            }
            // The prefixes `bnd` and `rep`, and `vzeroupper`, change nothing that matters here.
            [0xf2 | 0xf3, ref after @ ..] | [0xc5, 0xf8, 0x77, ref after @ ..] => {
                rest = after;
                continue;
            }
            [0xc3 | 0xc2, ..] => Exit::Certain,
            // A jump through the import table.
            [0xff, 0x25, ..] => Exit::Certain,
            // A needless REX.W marks a computed jump as a tail call. Without it, it is a `switch`.
            [0x48..=0x4f, 0xff, modrm, ..] if modrm >> 3 & 7 == 4 => Exit::Certain,
            [0xeb, distance, ref after @ ..] => jump(after, (distance as i8).into()),
            [0xe9, a, b, c, d, ref after @ ..] => jump(after, i32::from_le_bytes([a, b, c, d])),
            _ => return None,
        };
        return Some((frame, exit));
    }
    None
}

/// The frame, if a record of version 2 says that `rva` is in an epilogue. This needs no code.
///
/// Such an epilogue pops what the prologue has pushed, so the record gives each pop's length.
pub(super) fn described<A: Arch>(
    tables: &Tables<'_>,
    function: &Function,
    rva: u32,
) -> Result<Option<SavedFrame>, Cause> {
    let Some(own) = Chain::new(tables, function).next().transpose()? else { return Ok(None) };
    let Some(bytes_run) = offset_in_epilogue(&own, rva) else { return Ok(None) };
    let (mut frame, mut offset) = (SavedFrame::new::<A>(), 0);
    for record in Chain::new(tables, function) {
        for code in record?.codes() {
            let is_pending = offset >= bytes_run;
            match code?.operation {
                Operation::Push(number) => {
                    if is_pending {
                        frame.pop(register(number))?;
                    }
                    offset += if number < 8 { 1 } else { 2 };
                }
                // An allocation before the pushes is a `pushfq`, which a pop of one byte undoes.
                Operation::Allocate(8) if offset > 0 => {
                    frame.free(if is_pending { 8 } else { 0 })?;
                    offset += 1;
                }
                Operation::MachineFrame { .. } => leave_machine_frame(&mut frame, false)?,
                _ => {}
            }
        }
    }
    Ok(Some(frame))
}

/// The first slot holds the length of every epilogue, and says whether one ends the function. Each
/// other slot holds the distance of one from the function's end, or zero for padding.
fn offset_in_epilogue(record: &Record<'_>, rva: u32) -> Option<u32> {
    let (&[length, flags], others) = record.epilogue_slots.split_first()?;
    let at_end = (flags >> 4 & 1 == 1).then_some(u32::from(length));
    let others = others.iter().map(|&[low, high]| u32::from(high >> 4) << 8 | u32::from(low));
    let distances = at_end.into_iter().chain(others).filter(|&distance| distance != 0);
    distances
        .map(|distance| rva.wrapping_sub(record.function.code.end.wrapping_sub(distance)))
        .find(|&offset| offset < length.into())
}
