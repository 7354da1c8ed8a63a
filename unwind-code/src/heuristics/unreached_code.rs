//! Which frame there is in code that no path reaches, and whether that is the same function's.
//!
//! The cases of a `switch` have the frame of the jump to them, whose table is not among the code. An
//! exception's landing pad has the frame that the function has at its calls.

use core::ops::Range;

use arrayvec::ArrayVec;

use crate::heuristics::literal_pools::is_literal;
use crate::isa::effect::Flow;
use crate::isa::{Isa, Reader};

const DISPATCHES: usize = 3;
/// How far the end of a run of instructions is looked for.
const RUN_INSTRUCTIONS: usize = 64;

/// The shapes that unreached code may have.
pub(crate) struct Candidates<S> {
    /// At computed jumps, the newest last.
    dispatches: ArrayVec<S, DISPATCHES>,
    body: Option<S>,
}

impl<S: Copy + PartialEq> Candidates<S> {
    pub(crate) const fn new() -> Self {
        Self { dispatches: ArrayVec::new_const(), body: None }
    }

    pub(crate) fn add_dispatch(&mut self, shape: S) {
        if !self.dispatches.contains(&shape) {
            if self.dispatches.is_full() {
                self.dispatches.pop_at(0);
            }
            let _ = self.dispatches.try_push(shape);
        }
    }

    /// The shape at a call with no arguments on the stack.
    pub(crate) fn add_body(&mut self, shape: S) {
        self.body.get_or_insert(shape);
    }

    pub(crate) fn is_only_dispatch(&self, shape: S) -> bool {
        self.dispatches[..] == [shape]
    }

    pub(crate) fn lacks_dispatch(&self) -> bool {
        self.dispatches.is_empty()
    }

    /// The likeliest first. A computed jump without a frame is mostly a tail call, and any function
    /// would pass for its case. So that counts only if the code `may_be_frameless`.
    pub(crate) fn in_order(
        &self,
        is_frameless: impl Fn(S) -> bool,
        may_be_frameless: bool,
    ) -> ArrayVec<S, { DISPATCHES + 1 }> {
        let dispatches = || self.dispatches.iter().rev().copied();
        let framed = dispatches().filter(|&shape| !is_frameless(shape));
        let body = self.body.filter(|body| !self.dispatches.contains(body));
        let frameless = dispatches().filter(|&shape| may_be_frameless && is_frameless(shape));
        framed.chain(body).chain(frameless).collect()
    }
}

/// Passes over the padding, the traps or the literal at `address`, if there are any.
pub(crate) fn skip_filler(reader: &Reader<'_>, isa: Isa, address: u64) -> u64 {
    let word = address & !3;
    if isa.is_arm() && is_literal(reader, isa, word) {
        return word.saturating_add(4);
    }
    reader.skip_padding(isa, address)
}

/// Whether the code after the `filler` is another function. Only linkers fill with traps. Compilers
/// align functions and cases, but not landing pads. Where the code `is_enclosed` by this function's
/// own, it takes both alignment and a prologue.
pub(crate) fn starts_a_function(
    reader: &Reader<'_>,
    isa: Isa,
    filler: Range<u64>,
    has_cases: bool,
    is_enclosed: bool,
) -> bool {
    let first = reader.decode(isa, filler.start);
    let follows_traps = !filler.is_empty() && first.is_some_and(|first| first.flow == Flow::Stop);
    let is_aligned = !filler.is_empty() && filler.end.is_multiple_of(16);
    // On i686 a case may start with the arguments of a call. Only a prologue starts with ebx or ebp.
    let may_be_arguments = isa == Isa::I686
        && has_cases
        && !matches!(reader.bytes_from(filler.end), [0x53 | 0x55, ..]);
    let opens_frame = reader.opens_frame(isa, filler.end) && !may_be_arguments;
    follows_traps
        || (is_aligned && opens_frame)
        || (!is_enclosed && ((is_aligned && !has_cases) || opens_frame))
}

/// The address after the first instruction from `address` on that the next does not follow.
pub(crate) fn end_of_run(reader: &Reader<'_>, isa: Isa, mut address: u64) -> u64 {
    for _ in 0..RUN_INSTRUCTIONS {
        let Some(instruction) = reader.decode(isa, address) else {
            return address.saturating_add(isa.alignment());
        };
        address = address.saturating_add(instruction.length.into());
        if !matches!(instruction.flow, Flow::Next | Flow::Branch(_) | Flow::Syscall) {
            break;
        }
    }
    address
}

#[cfg(all(test, feature = "aarch64", feature = "arm", feature = "x86-64"))]
mod tests {
    use super::*;
    use crate::heuristics::listing::Listing;

    #[test]
    fn a_case_is_tried_before_a_landing_pad_and_one_without_a_frame_last() {
        let mut candidates = Candidates::new();
        candidates.add_body(32);
        [48, 0].into_iter().for_each(|frame| candidates.add_dispatch(frame));
        assert_eq!(candidates.in_order(|frame| frame == 0, true)[..], [48, 32, 0]);
        assert_eq!(candidates.in_order(|frame| frame == 0, false)[..], [48, 32]);
    }

    /// The listing starts with 16 bytes of filler.
    fn is_function(listing: &str, has_cases: bool, is_enclosed: bool) -> bool {
        let (listing, filler) =
            (Listing::new(Isa::X86_64, listing), Listing::START..Listing::START + 16);
        starts_a_function(&listing.reader(), Isa::X86_64, filler, has_cases, is_enclosed)
    }

    #[test]
    fn enclosed_code_needs_stronger_signs_to_be_another_function() {
        let (traps, nops) = ("cc".repeat(16), "90".repeat(16));
        assert!(is_function(&(traps + " ffc0"), true, true));
        assert!(is_function(&(nops.clone() + " 53"), true, true));
        let aligned = nops + " ffc0";
        assert!(is_function(&aligned, false, false));
        assert!(!is_function(&aligned, true, false) && !is_function(&aligned, false, true));
    }
}
