//! Where a prologue may start, in code without symbols.

use core::ops::Range;

use crate::heuristics::literal_pools::is_literal;
use crate::heuristics::run_up;
use crate::isa::{Isa, Reader};

/// What a closer look at one candidate takes from the budget, in instructions.
const CANDIDATE_COST: u32 = 4;

/// The last instruction in the range that could be the first of a function to move SP.
pub(crate) fn last_opening(
    reader: &Reader<'_>,
    isa: Isa,
    range: Range<u64>,
    budget: &mut u32,
) -> Option<u64> {
    let (alignment, lowest) = (isa.alignment(), range.start.max(reader.start()));
    let mut address = range.end.checked_next_multiple_of(alignment)?;
    loop {
        address = address.checked_sub(alignment).filter(|&address| address >= lowest)?;
        if reader.may_open_frame(isa, address) {
            *budget = budget.checked_sub(CANDIDATE_COST)?;
            if starts_an_instruction(reader, isa, address) {
                return Some(address);
            }
        }
    }
}

fn starts_an_instruction(reader: &Reader<'_>, isa: Isa, address: u64) -> bool {
    // Zeros between sections put a decoder out of step.
    let follows_zeros =
        address.is_multiple_of(16) && reader.halfword(address.wrapping_sub(2)) == Some(0);
    let is_boundary =
        isa.alignment() == 4 || follows_zeros || run_up::before(reader, isa, address).is_boundary;
    is_boundary && !is_literal(reader, isa, address & !3)
}

#[cfg(all(test, feature = "aarch64", feature = "arm", feature = "x86-64"))]
mod tests {
    use super::*;
    use crate::heuristics::listing::Listing;

    #[test]
    fn operands_and_literals_that_look_like_a_push_are_passed_over() {
        for (isa, listing) in [
            (Isa::X86_64, "c3 | 53 b855555555 c3"),
            (Isa::A32, "e12fff1e | e92d4010 e59f0000 e8bd8010 e92d4010"),
        ] {
            let listing = Listing::new(isa, listing);
            let found = last_opening(&listing.reader(), isa, 0..Listing::START + 20, &mut 100);
            assert_eq!(found, Some(listing.mark().address));
            assert_eq!(last_opening(&listing.reader(), isa, 0..Listing::START + 20, &mut 4), None);
        }
    }
}
