//! What both ways of making rows need.

use alloc::vec::Vec;

use unwind_core::{Arch, CodeMap, Row};

use crate::heuristics::thumb_state::{self, Clarity};
use crate::isa::{Isa, Reader};

/// Adds a row after the others, as part of the last one if it can.
pub(super) fn append(rows: &mut Vec<Row>, row: Row) {
    match rows.last_mut().and_then(|last| Some((last.merged_with(&row)?, last))) {
        Some((merged, last)) => *last = merged,
        None => rows.push(row),
    }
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
        if is_change_clear { guesses[0].0 } else { before.unwrap_or_else(first) }
    };
    Isa::of::<A>(A::HAS_THUMB && code.is_thumb(address).unwrap_or_else(|| by_bytes() == Isa::Thumb))
}
