//! What the analysis of one frame works in. It is too large for a signal handler's stack.

use arrayvec::ArrayVec;
use unwind_core::Arch;

use crate::function::search::FunctionSearch;
use crate::infer::guesses::RecentGuesses;
use crate::infer::simulate::Simulation;
use crate::isa::Position;
use crate::machine::explorer::Explorer;
use crate::machine::path::Path;

pub(crate) struct WorkingMemory<A: Arch> {
    pub(crate) explorer: Explorer,
    /// The paths to a call and to a computed jump at which rows are looked up, if no path returns.
    pub(super) at_call: Path,
    pub(super) at_jump: Path,
    pub(crate) first_calls: FirstCalls,
    pub(crate) simulation: Simulation<A>,
    pub(crate) search: FunctionSearch,
    pub(crate) guesses: RecentGuesses,
}

impl<A: Arch> WorkingMemory<A> {
    #[inline(always)]
    pub(crate) fn new() -> Self {
        Self {
            explorer: Explorer::new(),
            at_call: Path::BLANK,
            at_jump: Path::BLANK,
            first_calls: FirstCalls(ArrayVec::new()),
            simulation: Simulation::new(),
            search: FunctionSearch::new(),
            guesses: RecentGuesses::new(),
        }
    }
}

/// For each reading of the frame's code, the first path that came to a call. If the analysis finds
/// no caller, frame records can be applied there without running the code again.
pub(crate) struct FirstCalls(ArrayVec<FirstCall, 2>);

pub(super) struct FirstCall {
    start: Position,
    pub(super) path: Path,
    /// Whether the path started with values from the sample, so that it gives no rule.
    pub(super) is_seeded: bool,
}

impl FirstCalls {
    pub(crate) fn clear(&mut self) {
        self.0.clear();
    }

    /// Keeps the path, unless an earlier one from `start` serves as well.
    pub(super) fn offer(&mut self, start: Position, path: &Path, is_seeded: bool) {
        self.0.retain(|kept| !(kept.start == start && is_seeded && kept.path.state.needs_amount));
        if self.get(start).is_none() {
            let _ = self.0.try_push(FirstCall { start, path: *path, is_seeded });
        }
    }

    pub(super) fn get(&self, start: Position) -> Option<&FirstCall> {
        self.0.iter().find(|call| call.start == start)
    }
}
