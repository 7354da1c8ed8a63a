//! The x64 format. Its records describe prologues; epilogues are mostly known by their code.

mod epilogue;
mod prologue;
mod record;

use unwind_core::{Arch, Cause, FrameKind, Step};

use self::epilogue::Exit;
use self::record::Chain;
use crate::frame::{Resume, SavedFrame};
use crate::tables::{Function, Tables};

pub(crate) fn function_at(tables: &Tables<'_>, rva: u32) -> Option<Function> {
    let [start, end, unwind_data] = tables.entry_before(rva)?;
    (rva < end).then_some(Function { code: start..end, unwind_data })
}

/// The entry at which the function is entered, of which `function` may be a later part.
pub(crate) fn first_part(tables: &Tables<'_>, function: Function) -> Result<Function, Cause> {
    Chain::new(tables, &function).try_fold(function, |_, record| Ok(record?.function))
}

pub(crate) fn is_left_to_handler(tables: &Tables<'_>, function: &Function) -> bool {
    matches!(Chain::new(tables, function).next(), Some(Ok(record)) if record.has_only_a_handler)
}

/// The frame of `function` before the instruction at `rva`.
pub(crate) fn frame_at<A: Arch>(
    tables: &Tables<'_>,
    function: &Function,
    rva: u32,
    step: &Step<'_, A>,
) -> Result<SavedFrame, Cause> {
    // An entry that cannot be read fails everywhere, and not just outside its epilogues.
    let in_body = prologue::undo::<A>(tables, function, rva).inspect_err(|_| {
        step.note(format_args!("its record is damaged, or of another version than 1 or 2"));
    })?;
    // An epilogue makes no call.
    if step.kind() != FrameKind::Instruction {
        return Ok(in_body);
    }
    let code = step.frame_code().map_or(&[][..], |code| code.bytes_from(step.address()));
    let by_code = epilogue::read::<A>(code, rva).filter(|(_, exit)| match *exit {
        Exit::Certain => true,
        Exit::JumpTo(target) => is_tail_call::<A>(tables, function, target),
    });
    let in_epilogue = match by_code {
        Some((frame, _)) => Some(frame),
        None => epilogue::described::<A>(tables, function, rva)?,
    };
    if in_epilogue.is_some() {
        step.note(format_args!("the address is in an epilogue"));
    }
    Ok(in_epilogue.unwrap_or(in_body))
}

/// A jump leaves the stack as it is, so it is a tail call if there is no frame at its target.
///
/// That tells a tail call from a jump to another part of the same function, even to one of GCC's
/// cold parts, whose entries are not chained.
fn is_tail_call<A: Arch>(tables: &Tables<'_>, function: &Function, target: u32) -> bool {
    if function.code.contains(&target) && target != function.code.start {
        return false;
    }
    let Some(other) = function_at(tables, target) else { return true };
    match prologue::undo::<A>(tables, &other, target) {
        Ok(frame) => {
            frame.sp == SavedFrame::new::<A>().sp && matches!(frame.resume, Resume::AfterCall)
        }
        Err(_) => target == other.code.start,
    }
}
