//! What both ways of making rows need.

use alloc::vec::Vec;

use unwind_core::{Arch, Code, CodeMap, Method, ReturnSite, Row, RowKind};

use crate::heuristics::thumb_state::{self, Clarity};
use crate::isa::effect::Flow;
use crate::isa::{Isa, Reader};

/// Adds a row after the others, as part of the last one if it can.
pub(super) fn append(rows: &mut Vec<Row>, row: Row) {
    match rows.last_mut().and_then(|last| Some((last.merged_with(&row)?, last))) {
        Some((merged, last)) => *last = merged,
        None => rows.push(row),
    }
}

/// The row of the signal trampoline at `address`, if there is one.
pub(super) fn signal_trampoline<A: Arch>(code: &Code<'_>, address: u64, isa: Isa) -> Option<Row> {
    let site = code.return_site::<A>(address, isa == Isa::Thumb);
    (site == ReturnSite::SignalTrampoline).then(|| {
        // Its address is a handler's return address, and so is looked up one byte earlier.
        let range =
            address.saturating_sub(1)..end_of_system_call(&Reader::new::<A>(code), isa, address);
        Row::new(range, RowKind::Expression, Method::SignalFrame)
    })
}

fn end_of_system_call(reader: &Reader<'_>, isa: Isa, mut address: u64) -> u64 {
    while let Some(instruction) = reader.decode(isa, address) {
        address = address.saturating_add(instruction.length.into());
        if instruction.flow != Flow::Next {
            break;
        }
    }
    address
}

/// The instruction set that the code at `address` is likeliest to be in, after code in `before`.
pub(super) fn likeliest_isa<A: Arch>(
    code: &dyn CodeMap,
    reader: &Reader<'_>,
    address: u64,
    before: Option<Isa>,
) -> Option<Isa> {
    let by_bytes = || {
        // A few literals can look like code in either set, so a change must last.
        let guesses =
            [0, 16, 32].map(|on| thumb_state::guess(reader, (address & !3).saturating_add(on)));
        let is_change_clear =
            guesses.iter().all(|&(isa, clarity)| isa == guesses[0].0 && clarity >= Clarity::Clear);
        let first = || thumb_state::guess(reader, address).0;
        let is_certain = address.is_multiple_of(4) && guesses[0].1 == Clarity::Certain;
        if is_change_clear || is_certain { guesses[0].0 } else { before.unwrap_or_else(first) }
    };
    Isa::of::<A>(A::HAS_THUMB && code.is_thumb(address).unwrap_or_else(|| by_bytes() == Isa::Thumb))
}
