//! Finds the function that has a row for an address.

use core::ops::Range;

use arrayvec::ArrayVec;
use unwind_core::Arch;

use super::entry::{Entry, Popped, Source, Standing};
use super::guide::Guide;
use super::store::{Functions, Origin};
use crate::heuristics::prologue_search;
use crate::isa::{Isa, Reader};
use crate::machine::shape::Shape;

/// How far back a prologue is looked for.
const MAX_FUNCTION_BYTES: u64 = 1 << 17;
/// The search goes back in stretches of this size, so that the walk's budget can put it aside.
const STRETCH_BYTES: u64 = 512;
/// Looking at this many bytes takes about as long as following one instruction.
const BYTES_PER_INSTRUCTION: u64 = 16;
/// A shrink-wrapped function has several prologues, so a few that lead elsewhere are passed over.
const MOST_PROLOGUES: usize = 3;
/// So are more that their code does not prove, since a pushed argument looks like one.
const MOST_DOUBTFUL_PROLOGUES: usize = 12;
const BARREN_RANGES: usize = 8;

/// The frame at one instruction, by its function's rows.
#[derive(Clone, Copy, Debug)]
pub(crate) struct Located {
    pub(crate) entry: u64,
    pub(crate) shape: Shape,
    pub(crate) popped: Option<Popped>,
    pub(crate) is_guess: bool,
}

/// Code in which no function has turned out to start.
struct Barren {
    code: Range<u64>,
    isa: Isa,
    origin: Origin,
}

pub(crate) struct FunctionSearch {
    pub(crate) functions: Functions,
    /// With these, a search is neither repeated for each address nor begun again by each walk.
    barren: ArrayVec<Barren, BARREN_RANGES>,
}

impl FunctionSearch {
    #[inline(always)]
    pub(crate) fn new() -> Self {
        Self { functions: Functions::new(), barren: ArrayVec::new() }
    }

    /// By the function at `entry`.
    pub(crate) fn locate_from<A: Arch>(
        &mut self,
        entry: Entry,
        address: u64,
        reader: &Reader<'_>,
        guide: &impl Guide,
    ) -> Option<Located> {
        let function = self.functions.get::<A>(entry, reader, guide)?;
        let (shape, doubt) = function.shape_at(reader.offset_of(address)?)?;
        let popped = function.evidence.popped;
        Some(Located { entry: entry.address, shape, popped, is_guess: doubt.is_guess() })
    }

    /// By one of the prologues before the address.
    pub(crate) fn locate_by_prologue<A: Arch>(
        &mut self,
        address: u64,
        isa: Isa,
        reader: &Reader<'_>,
        guide: &impl Guide,
    ) -> Option<Located> {
        let lowest = address.saturating_sub(MAX_FUNCTION_BYTES).max(reader.start());
        let (mut below, mut proved, mut doubtful) = (address.saturating_add(1), 0, 0);
        let mut last_resort = None;
        while proved < MOST_PROLOGUES
            && doubtful < MOST_DOUBTFUL_PROLOGUES
            && let Some((entry, standing)) = self.last_entry::<A>(lowest..below, isa, reader, guide)
        {
            match self.locate_from::<A>(entry, address, reader, guide) {
                // A function that never returns cannot be proved.
                located if standing == Standing::Doubtful => {
                    (last_resort, doubtful) = (last_resort.or(located), doubtful + 1);
                    if located.is_some()
                        && prologue_search::follows_a_function(reader, isa, entry.address)
                    {
                        break;
                    }
                }
                Some(located) => return Some(located),
                None => proved += 1,
            }
            below = entry.address;
        }
        last_resort
    }

    /// The last prologue in the range that its function's code does not refute.
    fn last_entry<A: Arch>(
        &mut self,
        mut range: Range<u64>,
        isa: Isa,
        reader: &Reader<'_>,
        guide: &impl Guide,
    ) -> Option<(Entry, Standing)> {
        self.barren.retain(|barren| barren.origin.is_current(reader, guide.code()));
        loop {
            let known = self.barren.iter().filter(|it| it.isa == isa && it.code.start < range.end);
            let known = known.map(|barren| &barren.code).max_by_key(|code| code.end);
            if let Some(code) = known.filter(|code| code.end >= range.end) {
                range.end = code.start;
                continue;
            }
            let start = range.start.max(range.end.saturating_sub(STRETCH_BYTES));
            let stretch = start.max(known.map_or(0, |code| code.end))..range.end;
            if stretch.is_empty() {
                return None;
            }
            let (opening, effort) = prologue_search::last_opening(reader, isa, stretch.clone());
            let reached = opening.map_or(stretch.start, |opening| opening + 1);
            self.add_barren(reached..range.end, isa, Origin::of(reader, guide.code()));
            if !guide.try_spend(effort + ((range.end - reached) / BYTES_PER_INSTRUCTION) as u32) {
                return None;
            }
            if let Some(opening) = opening {
                let address = prologue_search::first_of_prologue(reader, isa, opening);
                let entry = Entry { address, isa, source: Source::Search };
                let standing = self.functions.get::<A>(entry, reader, guide)?.standing;
                if standing != Standing::Refuted {
                    return Some((entry, standing));
                }
                self.add_barren(opening..reached, isa, Origin::of(reader, guide.code()));
            }
        }
    }

    fn add_barren(&mut self, mut code: Range<u64>, isa: Isa, origin: Origin) {
        if code.is_empty() {
            return;
        }
        self.barren.retain(|other| {
            let touches =
                other.isa == isa && other.code.start <= code.end && code.start <= other.code.end;
            if touches {
                code = code.start.min(other.code.start)..code.end.max(other.code.end);
            }
            !touches
        });
        if self.barren.is_full() {
            self.barren.pop_at(0);
        }
        let _ = self.barren.try_push(Barren { code, isa, origin });
    }
}
