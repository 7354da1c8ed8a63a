//! Rows of several functions that may overlap, and the choice among them.

use alloc::vec::Vec;
use core::ops::Range;

use unwind_core::{Method, Row, RowKind};

use super::address_set::AddressSet;
use super::shared::append;
use crate::isa::Isa;

/// What one function says about some code.
pub(super) struct Claim {
    pub(super) code: Range<u64>,
    pub(super) isa: Isa,
    pub(super) kind: RowKind,
    pub(super) method: Method,
    /// The lowest wins, and among equals the one that is nearest after its function's entry.
    pub(super) rank: u8,
    pub(super) entry: u64,
}

impl Claim {
    /// One that goes before those of any function.
    pub(super) fn certain(row: &Row, isa: Isa) -> Self {
        let (code, kind, method) = (row.range(), row.kind(), row.method());
        Self { entry: code.start, code, isa, kind, method, rank: 0 }
    }
}

/// Gives each address that is not `taken` to its best claim. `end_of_padding` says where the padding
/// at an address ends. That goes to the row before it, so that equal neighbours can be merged.
pub(super) fn settle(
    mut claims: Vec<Claim>,
    mut taken: AddressSet,
    end_of_padding: impl Fn(Isa, u64) -> u64,
) -> Vec<Row> {
    claims.sort_by_key(|claim| (claim.rank, claim.code.start.wrapping_sub(claim.entry)));
    let mut won = Vec::new();
    for claim in &claims {
        let mut start = claim.code.start;
        while let free = taken.first(false, start..claim.code.end)
            && free < claim.code.end
        {
            start = taken.first(true, free..claim.code.end);
            taken.insert_all(free..start);
            won.push((free..start, claim));
        }
    }
    won.sort_unstable_by_key(|(code, _)| code.start);
    let mut rows = Vec::new();
    for (code, claim) in won {
        let padded =
            if taken.contains(code.end) { code.end } else { end_of_padding(claim.isa, code.end) };
        let end = taken.first(true, code.end..padded);
        append(&mut rows, Row::new(code.start..end, claim.kind, claim.method));
    }
    rows
}
