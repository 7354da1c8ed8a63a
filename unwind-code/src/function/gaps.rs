//! The code of a function that no path reaches: the cases of a `switch`, and landing pads.

use unwind_core::Arch;

use super::entry::Standing;
use super::guide::Guide;
use super::progress::Tracer;
use super::rows::{Doubt, ShapeId, at_or_after};
use crate::heuristics::unreached_code;
use crate::os;

/// Without bounds, the function's own rows enclose a gap of up to this many bytes.
const LARGEST_GAP: u32 = 16 << 10;
const MOST_FOREIGN_BLOCKS: u8 = 6;

/// What to do about the first address of a gap.
enum Plan {
    Try(ShapeId, Doubt),
    SkipTo(u64),
    /// This part of the function has ended.
    Leave,
}

impl<G: Guide> Tracer<'_, G> {
    /// Begins a path in the next gap, with the next shape that the code there may have. A path that
    /// is refuted leaves the gap as it was, so that the next call tries another shape.
    pub(super) fn begin_trial_in_gap<A: Arch>(&mut self) -> bool {
        let entry = self.now.entry;
        // Only a survey has a use for the parts that lie away from the entry.
        let wants_all_parts = self.guide.is_jumped_to(entry.address).is_some();
        if !self.now.gaps.has_begun {
            let first = self.store.open_rows().first().filter(|_| wants_all_parts);
            self.now.gaps.address = first.map_or(entry.address, |row| self.address_of(row.start));
            self.now.gaps.has_begun = true;
        }
        while self.now.evidence.standing(entry.source) != Standing::Refuted
            && let Some(left) = self.now.instructions_left.checked_sub(1)
        {
            self.now.instructions_left = left;
            let (address, offset) = (self.now.gaps.address, self.offset_of(self.now.gaps.address));
            let next = match at_or_after(self.store.open_rows(), offset).copied() {
                Some(row) if row.holds(offset) => {
                    if !row.doubt.is_guess() {
                        self.now.gaps.foreign_blocks = 0;
                    }
                    self.address_of(row.end)
                }
                next_row => match (self.plan::<A>(address), next_row) {
                    (Plan::Try(shape, doubt), _) => {
                        self.now.gaps.tried += 1;
                        self.begin_path(address, shape, doubt);
                        self.now.path.is_trial = true;
                        return true;
                    }
                    (Plan::SkipTo(next), _) => next,
                    (Plan::Leave, Some(row)) if wants_all_parts => {
                        self.now.gaps.foreign_blocks = row.doubt.rank().saturating_sub(1);
                        self.address_of(row.start)
                    }
                    (Plan::Leave, _) => break,
                },
            };
            (self.now.gaps.address, self.now.gaps.tried) = (next, 0);
        }
        false
    }

    /// A trial has lost its frame. The code that it would run on into is no case of its own.
    pub(super) fn skip_rest_of_trial(&mut self) {
        let (path, gap) = (self.now.path, self.now.gaps.address);
        let end = unreached_code::end_of_run(self.reader, path.at.isa, gap);
        if path.is_trial && (gap..end).contains(&path.at.address) {
            (self.now.gaps.address, self.now.gaps.tried) = (end, 0);
        }
    }

    fn has_sure_row_soon_after(&self, address: u64) -> bool {
        let (rows, offset) = (self.store.open_rows(), self.offset_of(address));
        let later = rows.iter().skip(rows.partition_point(|row| row.start < offset));
        later.take_while(|row| row.start - offset <= LARGEST_GAP).any(|row| !row.doubt.is_guess())
    }

    fn plan<A: Arch>(&mut self, address: u64) -> Plan {
        let (entry, reader) = (self.now.entry, self.reader);
        let (isa, has_bounds) = (entry.isa, !entry.bounds().is_empty());
        // The last byte before the gap is the function's own.
        self.look_up_bounds(address.wrapping_sub(1));
        let is_in_bounds = self.bounds_at(address).is_some();
        if (has_bounds && !is_in_bounds) || !reader.holds(address) {
            return Plan::Leave;
        }
        let is_enclosed = is_in_bounds || self.has_sure_row_soon_after(address);
        let code = unreached_code::skip_filler(reader, isa, address);
        let has_cases = !self.now.candidates.lacks_dispatch();
        let is_next_function = self.guide.is_called(code)
            || unreached_code::starts_a_function(
                reader,
                isa,
                address..code,
                has_cases,
                is_enclosed,
            );
        if is_next_function && !is_in_bounds {
            return Plan::Leave;
        }
        if code != address {
            return Plan::SkipTo(code);
        }
        // Cases and landing pads are seldom jumped to. The cold parts of other functions are.
        if self.now.gaps.tried == 0
            && !is_in_bounds
            && self.guide.is_jumped_to(address) == Some(true)
        {
            self.now.gaps.foreign_blocks = self.now.gaps.foreign_blocks.saturating_add(1);
        }
        let foreign_blocks = self.now.gaps.foreign_blocks;
        if foreign_blocks > MOST_FOREIGN_BLOCKS && !is_enclosed {
            return Plan::Leave;
        }

        self.now.gaps.is_own = is_in_bounds || (is_enclosed && foreign_blocks <= 1);

        let shape_of = |id| self.store.shape(id);
        // A return without a frame would pass for proof of any entry.
        let may_be_frameless =
            is_enclosed && self.now.evidence.standing(entry.source) == Standing::Proved;
        let candidates =
            self.now.candidates.in_order(|id| shape_of(id).is_frameless::<A>(), may_be_frameless);
        let Some(&shape) = candidates.get(self.now.gaps.tried) else {
            self.now.gaps.foreign_blocks = foreign_blocks.saturating_add(2);
            return match candidates.is_empty() {
                true => Plan::Leave,
                false => Plan::SkipTo(unreached_code::end_of_run(reader, isa, address)),
            };
        };
        let may_be_data = isa.is_arm() || os::keeps_jump_tables_with_code(reader.abi());
        let is_only_choice =
            candidates.iter().all(|&it| shape_of(it).has_same_caller::<A>(shape_of(shape)));
        match is_in_bounds && is_only_choice && !may_be_data {
            true => Plan::Try(shape, Doubt::SLIGHT),
            false => Plan::Try(shape, Doubt::in_gap(foreign_blocks)),
        }
    }
}
