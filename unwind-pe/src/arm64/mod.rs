//! The ARM64 format. Its codes stand for one instruction each, in prologues and in epilogues.

mod code;
mod packed;
mod record;
mod saved_context;
mod undo;

use unwind_core::{Aarch64, Arch, Cause, FrameKind, Step};

use self::code::Code;
use self::packed::Packed;
use self::record::Record;
use crate::frame::SavedFrame;
use crate::tables::{Function, Tables};

enum UnwindData<'a> {
    Full(Record<'a>),
    Packed(Packed),
}

impl<'a> UnwindData<'a> {
    fn read(tables: &Tables<'a>, word: u32) -> Result<Self, Cause> {
        match word & 3 {
            0 => Record::read(tables.reader_at(word)?).map(Self::Full),
            1 | 2 => Ok(Self::Packed(Packed(word))),
            _ => Err(Cause::BadTables),
        }
    }
}

/// An entry does not say where its function ends, so this fails if the record is damaged.
pub(crate) fn function_at(tables: &Tables<'_>, rva: u32) -> Result<Option<Function>, Cause> {
    let Some([start, unwind_data]) = tables.entry_before(rva) else { return Ok(None) };
    let length = match UnwindData::read(tables, unwind_data)? {
        UnwindData::Full(record) => record.length,
        UnwindData::Packed(packed) => packed.length(),
    };
    let end = start.saturating_add(4 * length);
    Ok((rva < end).then_some(Function { code: start..end, unwind_data }))
}

/// The frame of `function` before the instruction at `rva`.
pub(crate) fn frame_at<A: Arch>(
    tables: &Tables<'_>,
    function: &Function,
    rva: u32,
    step: &Step<'_, A>,
) -> Result<SavedFrame, Cause> {
    let is_in_call = step.kind() == FrameKind::Return;
    let index = (rva.wrapping_sub(function.code.start) / 4).saturating_sub(is_in_call.into());
    match UnwindData::read(tables, function.unwind_data)? {
        UnwindData::Full(record) => undo_all(record.codes_to_undo(index, is_in_call)?, step),
        UnwindData::Packed(packed) => {
            undo_all(packed.codes_to_undo(index)?.iter().copied().map(Ok), step)
        }
    }
}

fn undo_all<A: Arch>(
    codes: impl Iterator<Item = Result<Code, Cause>> + Clone,
    step: &Step<'_, A>,
) -> Result<SavedFrame, Cause> {
    match undo::run::<A>(codes.clone(), None) {
        // Only the sample knows how large a vector is, so it is not asked unless that matters.
        Err(Cause::UnknownRegister) => {
            let words = u16::try_from(step.register(Aarch64::VG)?);
            undo::run::<A>(codes, Some(words.map_err(|_| Cause::UnknownRegister)?))
        }
        frame => frame,
    }
}
