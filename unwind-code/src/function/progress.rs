//! How far the analysis of one function has come. It can be put aside after any instruction.

use core::ops::Range;

use unwind_core::{Abi, Arch};

use super::entry::{Entry, Evidence, Source};
use super::guide::Guide;
use super::rows::{Doubt, Full, RowStore, ShapeId, at_or_after};
use super::trail::{Branch, Trail};
use crate::heuristics::pushed_arguments::Arguments;
use crate::heuristics::unreached_code::Candidates;
use crate::isa::{Isa, Position, Reader};
use crate::machine::tracker::Tracker;

/// No more instructions than this are followed in one function.
const MOST_INSTRUCTIONS: u32 = 1 << 18;

pub(super) struct Progress {
    pub(super) entry: Entry,
    pub(super) evidence: Evidence,
    pub(super) trail: Trail,
    pub(super) path: Path,
    pub(super) tracker: Tracker,
    /// On ARM, the frame as it is if the conditional instructions since `path.condition` have run.
    /// `tracker` then has it as it is if they have not.
    pub(super) conditional: Tracker,
    /// The shapes that code which no path reaches may have.
    pub(super) candidates: Candidates<ShapeId>,
    pub(super) gaps: GapCursor,
    /// The bounds that were last looked up outside the entry's own, as for a cold part.
    pub(super) other_bounds: Range<u64>,
    pub(super) instructions_left: u32,
}

/// How far the gaps between the rows have been filled.
#[derive(Clone, Copy, Default)]
pub(super) struct GapCursor {
    pub(super) has_begun: bool,
    pub(super) address: u64,
    /// How many candidates have been tried there.
    pub(super) tried: usize,
    /// The gap lies within the function's bounds, or between two of its rows that are no guesses.
    pub(super) is_own: bool,
    /// How many blocks that may be another function's lie between there and the last sure row.
    pub(super) foreign_blocks: u8,
}

#[derive(Clone, Copy)]
pub(super) struct Path {
    pub(super) is_running: bool,
    pub(super) at: Position,
    /// Up to here, the path meets no row and no earlier part of itself.
    pub(super) clear_until: u64,
    pub(super) doubt: Doubt,
    /// It comes from the entry with no call that might not return, and no jump table.
    pub(super) is_certain: bool,
    /// It began in a gap, with a shape that is only a candidate.
    pub(super) is_trial: bool,
    /// Nothing but padding has come since a call.
    pub(super) follows_call: bool,
    pub(super) arguments: Arguments,
    pub(super) condition: Option<u8>,
    /// The id of the tracker's shape, once a branch has needed it.
    pub(super) shape: Option<ShapeId>,
}

impl Path {
    pub(super) const fn new(at: Position, doubt: Doubt) -> Self {
        Self {
            is_running: true,
            at,
            clear_until: 0,
            doubt,
            is_certain: false,
            is_trial: false,
            follows_call: false,
            arguments: Arguments::None,
            condition: None,
            shape: None,
        }
    }
}

impl Progress {
    #[inline(always)]
    pub(super) fn new() -> Self {
        Self {
            entry: Entry { address: 0, isa: Isa::A32, source: Source::Search },
            evidence: Evidence::default(),
            trail: Trail::new(),
            path: Path::new(Position::new(0, Isa::A32), Doubt::NONE),
            tracker: Tracker::BLANK,
            conditional: Tracker::BLANK,
            candidates: Candidates::new(),
            gaps: GapCursor::default(),
            other_bounds: 0..0,
            instructions_left: 0,
        }
    }

    pub(super) fn begin<A: Arch>(&mut self, entry: Entry, abi: Abi) {
        (self.entry, self.evidence, self.candidates) =
            (entry, Evidence::default(), Candidates::new());
        (self.gaps, self.other_bounds) = (GapCursor::default(), 0..0);
        self.instructions_left = MOST_INSTRUCTIONS;
        self.trail.clear();
        self.path = Path::new(Position::new(entry.address, entry.isa), Doubt::NONE);
        self.path.is_certain = true;
        self.tracker.enter::<A>(abi, entry.isa);
    }
}

/// Progress, with what it needs to go on.
pub(super) struct Tracer<'a, G> {
    pub(super) now: &'a mut Progress,
    pub(super) store: &'a mut RowStore,
    pub(super) reader: &'a Reader<'a>,
    pub(super) guide: &'a G,
}

impl<G: Guide> Tracer<'_, G> {
    pub(super) fn offset_of(&self, address: u64) -> u32 {
        self.reader.offset_of(address).unwrap_or(u32::MAX)
    }

    pub(super) fn address_of(&self, offset: u32) -> u64 {
        self.reader.start().saturating_add(offset.into())
    }

    /// The known bounds of the code that holds `address`.
    pub(super) fn bounds_at(&self, address: u64) -> Option<Range<u64>> {
        let known = [self.now.entry.bounds(), self.now.other_bounds.clone()];
        known.into_iter().find(|bounds| bounds.contains(&address))
    }

    pub(super) fn begin_path(&mut self, address: u64, shape: ShapeId, doubt: Doubt) {
        let isa = self.now.entry.isa;
        self.now.path = Path::new(Position::new(address, isa), doubt);
        self.now.tracker.start(self.store.shape(shape));
        self.look_up_bounds(address);
    }

    pub(super) fn begin_branch(&mut self, branch: Branch) {
        self.begin_path(self.address_of(branch.target), branch.shape, branch.doubt);
        self.now.path.is_certain = branch.is_certain;
    }

    /// A function with bounds of its own has them for its cold part too.
    pub(super) fn look_up_bounds(&mut self, address: u64) {
        if !self.now.entry.bounds().is_empty() && self.bounds_at(address).is_none() {
            self.now.other_bounds = self.guide.code().whole_function_at(address).unwrap_or(0..0);
        }
    }

    pub(super) fn shape_id(&mut self) -> Result<ShapeId, Full> {
        match self.now.path.shape.filter(|_| !self.now.tracker.has_changed) {
            Some(id) => Ok(id),
            None => Ok(*self.now.path.shape.insert(self.store.id_of(&self.now.tracker.shape)?)),
        }
    }

    /// Keeps a branch for later, unless it is plain that it brings nothing new.
    pub(super) fn add_branch(&mut self, target: u64, doubt: Doubt) -> Result<(), Full> {
        let Some(offset) = self.reader.offset_of(target).filter(|_| self.reader.holds(target))
        else {
            self.now.evidence.is_open = true;
            return Ok(());
        };
        if let Some(piece) = self.now.trail.current().filter(|_| !self.now.tracker.has_changed) {
            let is_loop = (piece.start..self.offset_of(self.now.path.at.address)).contains(&offset);
            let row = || at_or_after(self.store.open_rows(), offset);
            if is_loop
                || row().is_some_and(|row| {
                    // For a guess, such a branch is the evidence that it needs.
                    row.holds(offset)
                        && row.shape == piece.shape
                        && !row.doubt.max(doubt).is_guess()
                })
            {
                return Ok(());
            }
        }
        let is_certain = self.now.path.is_certain && doubt == Doubt::NONE;
        let branch = Branch { target: offset, shape: self.shape_id()?, doubt, is_certain };
        self.now.evidence.is_open |=
            !self.now.trail.add_branch(branch, self.offset_of(self.now.path.at.address));
        Ok(())
    }
}
