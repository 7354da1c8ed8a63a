//! Repairs for tables that are known to be wrong in shipped libraries.
//!
//! On AArch64 the PLT pushes two words before it jumps to glibc's lazy-binding trampoline. The
//! trampoline's tables leave them out of its frame, so its CFA is not its caller's SP.

use unwind_core::{Arch, Architecture};

use crate::entry::Fde;
use crate::row::{Column, Row};

const X30: u16 = 30;
const SP: u16 = 31;

/// The address whose row to use. The tables of the trampoline and of `_start` describe the return
/// address only after the first instruction, a `bti` or `nop`, so that one gets the next row.
#[inline]
pub(crate) fn row_address<A: Arch>(fde: &Fde<'_>, address: u64) -> u64 {
    // `advance_loc 1`, then `offset_extended_sf x30, -1` or `undefined x30`
    let is_late = A::ID == Architecture::Aarch64
        && address == fde.code.start
        && matches!(fde.instructions, [0x41, 0x11, 30, 0x7f, ..] | [0x41, 0x07, 30, ..]);
    if is_late { address.saturating_add(4) } else { address }
}

/// A return address that was pushed above the CFA still belongs to this frame, so the CFA moves up.
#[inline]
pub(crate) fn repair<A: Arch>(row: &mut Row) {
    if A::ID == Architecture::Aarch64
        && row.get(X30) == Column::At(8)
        && (row.cfa.register, row.cfa.expression, row.get(SP)) == (SP, 0, Column::Unspecified)
    {
        row.raise_cfa(16);
    }
}
