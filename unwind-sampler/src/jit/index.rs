//! The registered ranges, by address.

use std::ops::Range;
use std::sync::Arc;

use unwind_core::{Answer, Step};
use unwind_process::RangeMap;

use super::JitRange;
use crate::arch::Native;

/// A range that another overlaps is removed whole, and never cut.
#[derive(Clone, Default)]
pub(crate) struct JitIndex(RangeMap<Arc<JitRange>>);

impl JitIndex {
    #[inline]
    pub(crate) fn at(&self, address: u64) -> Option<&Arc<JitRange>> {
        self.0.get(address).map(|(_, code)| code)
    }

    /// Asks the unwinder that came with the frame's range, if there is one.
    #[inline]
    pub(crate) fn step(&self, step: &mut Step<'_, Native>) -> Answer {
        let unwinder = self.at(step.lookup_address()).and_then(|code| code.unwinder.as_ref());
        unwinder.map_or(Answer::NotMine, |unwinder| unwinder.step(step, &mut ()))
    }

    /// Replaces whatever `code` overlaps, and gives the addresses that this changes.
    pub(super) fn insert(&mut self, code: Arc<JitRange>) -> Range<u64> {
        let (new, old) = (code.range.clone(), self.span_overlapping(&code.range));
        let changed = old.start.min(new.start)..old.end.max(new.end);
        if changed != new {
            self.0.remove(old);
        }
        self.0.insert(new, code);
        changed
    }

    /// Removes whatever overlaps `range`, and gives the addresses that this frees.
    pub(super) fn remove(&mut self, range: &Range<u64>) -> Range<u64> {
        let freed = self.span_overlapping(range);
        self.0.remove(freed.clone());
        freed
    }

    /// From the start of the first range that overlaps `range` to the end of the last.
    fn span_overlapping(&self, range: &Range<u64>) -> Range<u64> {
        let found = self.0.overlapping(range.clone()).map(|(found, _)| found);
        found.reduce(|first, last| first.start..last.end).unwrap_or(range.start..range.start)
    }
}
