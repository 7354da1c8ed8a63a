//! The results of code analyses that were too long for a signal handler, and were finished outside.

use std::ops::Range;

use unwind_core::{Answer, FrameKind, Registers, Step};

use crate::arch::Native;
use crate::sync::IdMap;

/// Past this many results, all are dropped, and those that still matter are worked out again.
const MAX_RESULTS: usize = 1 << 16;

/// All that a frame's rule depends on, in one word that is never 0: the address above three flags.
#[derive(Clone, Copy, PartialEq, Eq)]
pub(crate) struct FrameKey(pub(crate) u64);

impl FrameKey {
    const IS_RETURN: u64 = 1;
    const IS_THUMB: u64 = 2;
    const IS_NOT_THUMB: u64 = 4;
    const SHIFT: u32 = 3;

    pub(crate) fn of(step: &Step<'_, Native>) -> Option<Self> {
        let thumb =
            step.thumb().map_or(0, |is| if is { Self::IS_THUMB } else { Self::IS_NOT_THUMB });
        let kind = if step.kind() == FrameKind::Return { Self::IS_RETURN } else { 0 };
        let address =
            step.address().checked_mul(1 << Self::SHIFT).filter(|&address| address != 0)?;
        Some(Self(address | thumb | kind))
    }

    pub(crate) fn address(self) -> u64 {
        self.0 >> Self::SHIFT
    }

    /// Registers of such a frame, with an SP that is made up.
    pub(crate) fn registers(self) -> Registers<Native> {
        let registers = match self.0 & Self::IS_RETURN {
            0 => Registers::new(self.address(), 0x1000),
            _ => Registers::at_return(self.address(), 0x1000),
        };
        match self.0 & (Self::IS_THUMB | Self::IS_NOT_THUMB) {
            0 => registers,
            state => registers.with_thumb(state == Self::IS_THUMB),
        }
    }
}

#[derive(Clone, Copy)]
pub(crate) enum FinishedAnalysis {
    /// What the default chain answers first in every sample, and what the code alone says. They
    /// differ if the first is from a table, and the code is read only when a sample refutes that.
    Answers([Answer; 2]),
    /// The code shows nothing, so there is no need to read it again.
    Fruitless,
    /// The answer depends on the sample, so each walk must try within its own budget.
    NeedsSample,
    /// The same, but the sampler's budget is too small for it, so trying would only waste that.
    NeedsSampleAndTime,
}

#[derive(Clone, Default)]
pub(crate) struct FinishedAnalyses {
    results: IdMap<FinishedAnalysis>,
    /// How many have been added since the map was last empty.
    added: usize,
}

impl FinishedAnalyses {
    #[inline]
    pub(crate) fn get(&self, frame: FrameKey) -> Option<FinishedAnalysis> {
        self.results.get(frame.0).copied()
    }

    pub(crate) fn insert(&mut self, frame: FrameKey, result: FinishedAnalysis) {
        if self.added == MAX_RESULTS {
            *self = Self::default();
        }
        self.results.insert(frame.0, result);
        self.added += 1;
    }

    /// Drops the results for code that has changed. A return address may lie at its very end.
    pub(crate) fn forget(&mut self, code: &Range<u64>) {
        let key = |address: u64| address.saturating_mul(1 << FrameKey::SHIFT);
        if self.added > 0 && !code.is_empty() {
            self.results.remove_all(key(code.start)..key(code.end.saturating_add(1)));
        }
    }
}
