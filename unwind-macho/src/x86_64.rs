//! The encodings of x86-64.

use unwind_core::{Arch, Cause, Register, Step};

use crate::body::Body;
use crate::table::Entry;

/// rbp points at a frame record.
const FRAME: u32 = 1;
/// The encoding holds the frame's size.
const FRAMELESS: u32 = 2;
/// The frame is too large for that, so the encoding points at the operand of its `sub`.
const FRAMELESS_INDIRECT: u32 = 3;
pub(crate) const DWARF: u32 = 4;

/// The DWARF numbers of rbx, r12 to r15 and rbp, which encodings number from 1.
const REGISTERS: [u16; 6] = [3, 12, 13, 14, 15, 6];

/// `start` is the entry's address in the process. `None` if the encoding needs code that is unknown.
pub(crate) fn body<A: Arch>(
    entry: &Entry,
    start: u64,
    step: &Step<'_, A>,
) -> Result<Option<Body>, Cause> {
    let size = match entry.mode() {
        FRAME => return with_record::<A>(entry).map(Some),
        FRAMELESS => 8 * entry.field(16, 8),
        FRAMELESS_INDIRECT => {
            // Such entries are never merged, so this one starts where its function does.
            let address = start.wrapping_add(entry.field(16, 8).into());
            let code = step.code().code_at(address);
            let Some(operand) = code.and_then(|code| code.bytes_from(address).first_chunk()) else {
                return Ok(None);
            };
            u32::from_le_bytes(*operand).saturating_add(8 * entry.field(13, 3))
        }
        _ => return Err(Cause::BadTables),
    };
    frameless::<A>(entry, size).ok_or(Cause::BadTables).map(Some)
}

/// Five fields of three bits name the registers in five words, which start some way below rbp.
fn with_record<A: Arch>(entry: &Entry) -> Result<Body, Cause> {
    let mut body = Body::with_record::<A>();
    let lowest = 2 + entry.field(16, 8) as i16;
    for slot in 0..5 {
        match entry.field(3 * slot, 3) as usize {
            0 => {}
            // rbp is in the record, so it cannot be one of them.
            number @ 1..=5 => body.save(Register::new(REGISTERS[number - 1]), lowest - slot as i16),
            _ => return Err(Cause::BadTables),
        }
    }
    Ok(body)
}

/// The pushed registers lie just below the return address. One number gives them from the lowest
/// up: each of its digits picks one of the registers that are left.
fn frameless<A: Arch>(entry: &Entry, size: u32) -> Option<Body> {
    let count = Some(entry.field(10, 3)).filter(|&count| count <= 6 && 8 * count < size)?;
    let mut body = Body::frameless::<A>(size.try_into().ok()?);
    let (mut left, mut number) = (REGISTERS.map(Some), entry.field(0, 10));
    for slot in 0..count {
        let weight: u32 = (slot + 1..count).map(|later| 6 - later).product();
        let register = left.iter_mut().filter(|it| it.is_some()).nth((number / weight) as usize)?;
        body.save(Register::new(register.take()?), (1 + count - slot) as i16);
        number %= weight;
    }
    Some(body)
}
