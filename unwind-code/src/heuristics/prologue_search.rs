//! Where a prologue may start, in code without symbols.

use core::ops::Range;

use crate::heuristics::literal_pools::is_literal;
use crate::heuristics::run_up;
use crate::isa::effect::{ALWAYS, Flow};
use crate::isa::{Isa, Position, Reader};

/// What a closer look at one candidate takes from the budget, in instructions.
const CANDIDATE_COST: u32 = 12;
/// How far apart the instructions of one prologue may lie, and how many of them move SP.
const PROLOGUE_GAP: u64 = 128;
const PROLOGUE_PARTS: usize = 16;

/// The last instruction in the range that could be the first of a function to move SP, and what
/// the look at other candidates has cost.
pub(crate) fn last_opening(reader: &Reader<'_>, isa: Isa, range: Range<u64>) -> (Option<u64>, u32) {
    let (alignment, mut effort) = (isa.alignment(), 0);
    let slots = range.start.max(reader.start()).div_ceil(alignment)..range.end.div_ceil(alignment);
    let opening = slots.rev().map(|slot| slot * alignment).find(|&address| {
        reader.may_open_frame(isa, address) && {
            effort += CANDIDATE_COST;
            starts_an_instruction(reader, isa, address)
        }
    });
    (opening, effort)
}

/// The earliest such instruction from which the code runs on to `opening`, with no call between.
pub(crate) fn first_of_prologue(reader: &Reader<'_>, isa: Isa, opening: u64) -> u64 {
    let (mut first, mut below) = (opening, opening);
    for _ in 0..PROLOGUE_PARTS {
        let (Some(earlier), _) =
            last_opening(reader, isa, first.saturating_sub(PROLOGUE_GAP)..below)
        else {
            break;
        };
        if runs_on_to(reader, Position::new(earlier, isa), first) {
            first = earlier;
        }
        below = earlier;
    }
    first
}

/// Whether the code before `address` ends as a function does, or there is none.
pub(crate) fn follows_a_function(reader: &Reader<'_>, isa: Isa, address: u64) -> bool {
    let run_up = run_up::before(reader, isa, address);
    address == reader.start() || run_up.follows_end || !run_up.is_boundary
}

fn runs_on_to(reader: &Reader<'_>, mut at: Position, goal: u64) -> bool {
    while at.address < goal {
        let Some(instruction) = reader.decode(at.isa, at.address) else { return false };
        let is_conditional = at.advance(&instruction) != ALWAYS;
        if !is_conditional && !matches!(instruction.flow, Flow::Next | Flow::Branch(_)) {
            return false;
        }
    }
    at.address == goal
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
            let (found, _) = last_opening(&listing.reader(), isa, 0..Listing::START + 20);
            assert_eq!(found, Some(listing.mark().address));
        }
    }

    #[test]
    fn a_push_follows_a_function_only_if_the_code_before_it_ends() {
        let follows = |listing| {
            let listing = Listing::new(Isa::X86_64, listing);
            follows_a_function(&listing.reader(), Isa::X86_64, listing.mark().address)
        };
        assert!(follows("c3 | 53") && follows("ffd0 90 | 53"));
        assert!(!follows("ffc0 | 53"));
    }

    #[test]
    fn a_prologue_reaches_back_over_a_branch_but_not_over_a_call() {
        // push %rbp; call *%rax; push %r12; jz; push %rbx
        let listing = Listing::new(Isa::X86_64, "55 ffd0 | 4154 7400 53");
        let first = first_of_prologue(&listing.reader(), Isa::X86_64, Listing::START + 7);
        assert_eq!(first, listing.mark().address);
    }
}
