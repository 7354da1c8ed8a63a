//! Undoes as much of a prologue as has run.
//!
//! ```text
//! |  home slots      |  MSVC saves registers here too, in its caller's frame
//! +------------------+ <- caller's SP
//! |  return address  |
//! |  pushes          |
//! |  allocation      | <- the frame pointer, if there is one, points anywhere in here
//! +------------------+ <- the base of the frame, from which `Save` counts
//! |  alloca          |
//! +------------------+ <- SP
//! ```

use unwind_core::{Arch, Cause};

use super::record::{Chain, Operation, Record, register};
use crate::frame::{Place, Resume, SavedFrame};
use crate::tables::{Function, Tables};

/// The frame of `function` before the instruction at `rva`, unless that is in an epilogue.
pub(super) fn undo<A: Arch>(
    tables: &Tables<'_>,
    function: &Function,
    rva: u32,
) -> Result<SavedFrame, Cause> {
    let mut frame = SavedFrame::new::<A>();
    for (depth, record) in Chain::new(tables, function).enumerate() {
        let record = record?;
        let offset = rva.wrapping_sub(record.function.code.start);
        // The prologue of a parent has run in full.
        let is_partial = depth == 0 && offset < record.prologue_size.into();
        undo_record(&mut frame, &record, if is_partial { offset as u8 } else { u8::MAX })?;
    }
    Ok(frame)
}

/// Undoes the instructions that lie within the function's first `bytes_run` bytes.
fn undo_record(frame: &mut SavedFrame, record: &Record<'_>, bytes_run: u8) -> Result<(), Cause> {
    let is_frame_pointer_pending = (record.codes().map_while(Result::ok))
        .any(|code| code.operation == Operation::SetFramePointer && code.end > bytes_run);
    let base = match record.frame_pointer.filter(|_| !is_frame_pointer_pending) {
        Some((base, distance)) => Place { base, offset: -i32::from(distance) },
        None => frame.sp,
    };
    for code in record.codes() {
        let code = code?;
        match code.operation {
            _ if code.end > bytes_run => {}
            Operation::Push(number) => frame.pop(register(number))?,
            Operation::Allocate(bytes) => frame.free(bytes)?,
            Operation::SetFramePointer => {
                let (frame_pointer, distance) = record.frame_pointer.ok_or(Cause::BadTables)?;
                frame.count_from(frame_pointer, distance);
            }
            Operation::Save(register, offset) => frame.save(register, base.plus(offset)?)?,
            Operation::SaveVector => {}
            Operation::MachineFrame { has_error_code } => {
                leave_machine_frame(frame, has_error_code)?
            }
        }
    }
    Ok(())
}

pub(super) fn leave_machine_frame(
    frame: &mut SavedFrame,
    has_error_code: bool,
) -> Result<(), Cause> {
    let pc = frame.sp.plus(8 * u32::from(has_error_code))?;
    frame.resume = Resume::Saved { pc, sp: pc.plus(24)?, context_flags: None };
    Ok(())
}
