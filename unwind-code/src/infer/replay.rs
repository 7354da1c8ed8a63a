//! Where no way leads forward to a return: the frame's layout, from the function's prologue.

use core::ops::Range;

use unwind_core::{Arch, Location, Step};

use crate::heuristics::prologue_search;
use crate::heuristics::pushed_arguments::Arguments;
use crate::infer::layout::Layout;
use crate::isa::{Isa, Position, Reader};
use crate::machine::explorer::{Aim, Event, Explorer};
use crate::machine::state::State;
use crate::machine::value::{Value, number};

const BUDGET: u32 = 8192;
/// How far back a prologue is looked for.
const MAX_FUNCTION_BYTES: u64 = 1 << 16;
/// How far apart the instructions of one prologue may lie.
const MAX_PROLOGUE_GAP: u64 = 128;
/// Looking at this many bytes for a prologue takes about as long as following one instruction.
const SCANNED_BYTES_PER_INSTRUCTION: u64 = 16;
/// The search goes back in stretches of this size, so that the walk's budget can end it early.
const SCAN_STRETCH_BYTES: u64 = 1024;
/// What a candidate takes from the walk's budget for each unit that it takes from the replay's.
const CANDIDATE_WEIGHT: u32 = 4;
/// A shrink-wrapped function has several prologues, so a few that lead elsewhere are passed over.
const MAX_UNRELATED: u32 = 3;
/// How far past the code that paths reach a function's landing pads may lie.
const LANDING_PAD_BYTES: u64 = 128;

/// The instruction whose layout is wanted.
#[derive(Clone, Copy, Debug)]
pub(crate) enum Landmark {
    /// The call that returns to this address. The function must have a frame there.
    Call(u64),
    /// A jump to a computed address, or any other instruction.
    Other { address: u64, follows_lookup: bool },
}

impl Landmark {
    fn address(self) -> u64 {
        match self {
            Self::Call(return_address) => return_address.wrapping_sub(1),
            Self::Other { address, .. } => address,
        }
    }
}

enum Outcome {
    Reached(Layout),
    /// No path leads to the landmark, but the frame is like this at a computed jump or a call.
    Dispatches(Layout),
    /// What looked like a prologue is in the middle of a function.
    NoPrologue,
    Unrelated,
}

pub(crate) struct Replay<'a, 'b, A: Arch> {
    pub(crate) explorer: &'a mut Explorer,
    pub(crate) reader: &'a Reader<'a>,
    pub(crate) step: &'a Step<'b, A>,
    pub(crate) isa: Isa,
    pub(crate) landmark: Landmark,
    /// Whether the layout of the function's body may stand in when no path leads to the landmark.
    pub(crate) may_guess: bool,
}

impl<A: Arch> Replay<'_, '_, A> {
    /// The layout at the landmark, or `None` if no prologue leads there.
    pub(crate) fn layout(&mut self) -> Option<Layout> {
        self.explorer.budget = BUDGET;
        let address = self.landmark.address();
        if let Some(function) = self.step.code().whole_function_at(address) {
            return match self.replay_from(function.start, Some(&function)) {
                Outcome::Reached(layout) | Outcome::Dispatches(layout) => Some(layout),
                Outcome::NoPrologue | Outcome::Unrelated => None,
            };
        }
        let lowest = address.saturating_sub(MAX_FUNCTION_BYTES);
        let (mut below, mut unrelated) = (address, 0);
        while unrelated < MAX_UNRELATED {
            let candidate = self.previous_opening(lowest..below)?;
            below = self.first_of_prologue(candidate);
            match self.replay_from(below, None) {
                Outcome::Reached(layout) => return Some(layout),
                Outcome::Dispatches(layout)
                    if unrelated == 0 && self.may_guess && self.may_be_a_case() =>
                {
                    return Some(layout);
                }
                Outcome::NoPrologue => {}
                Outcome::Dispatches(_) | Outcome::Unrelated => unrelated += 1,
            }
        }
        None
    }

    /// The same, but only if a path of at most `budget` instructions leads to the landmark, from
    /// the function's start or else from a prologue just before it.
    pub(crate) fn layout_near_entry(&mut self, budget: u32) -> Option<Layout> {
        self.explorer.budget = budget;
        let address = self.landmark.address();
        let function = self.step.code().whole_function_at(address);
        let start = match &function {
            Some(function) => function.start,
            None => {
                let last =
                    self.previous_opening(address.saturating_sub(MAX_PROLOGUE_GAP)..address)?;
                self.first_of_prologue(last)
            }
        };
        match self.replay_from(start, function.as_ref()) {
            Outcome::Reached(layout) => Some(layout),
            _ => None,
        }
    }

    /// Whether the landmark could be within the function that was just replayed. A function
    /// without a frame, such as a thunk, may follow it.
    fn may_be_a_case(&self) -> bool {
        let Explorer { extent, met_open_jump, .. } = *self.explorer;
        match self.landmark {
            Landmark::Call(address) => {
                met_open_jump || extent.saturating_add(LANDING_PAD_BYTES) >= address
            }
            Landmark::Other { address, follows_lookup } => {
                (follows_lookup && met_open_jump) || extent > address
            }
        }
    }

    fn previous_opening(&mut self, range: Range<u64>) -> Option<u64> {
        let (budget, mut end) = (&mut self.explorer.budget, range.end);
        while end > range.start.max(self.reader.start()) {
            let (start, before) =
                (range.start.max(end.saturating_sub(SCAN_STRETCH_BYTES)), *budget);
            let found = prologue_search::last_opening(self.reader, self.isa, start..end, budget);
            let scanned = (end - found.unwrap_or(start).min(end)) / SCANNED_BYTES_PER_INSTRUCTION;
            let is_covered =
                self.step.try_spend(scanned as u32 + CANDIDATE_WEIGHT * (before - *budget));
            if found.is_some() || !is_covered {
                return found;
            }
            end = start;
        }
        None
    }

    /// The earliest instruction that moves SP and leads to `start` without a call.
    fn first_of_prologue(&mut self, mut start: u64) -> u64 {
        let mut below = start;
        while let Some(earlier) =
            self.previous_opening(start.saturating_sub(MAX_PROLOGUE_GAP)..below)
        {
            let explorer = &mut *self.explorer;
            let rest = explorer.budget.saturating_sub(64);
            explorer.budget -= rest;
            explorer.start::<A>(
                self.reader.abi(),
                Position::new(earlier, self.isa),
                Aim::Instruction(start),
            );
            let is_reached = core::iter::from_fn(|| explorer.next(self.reader, self.step))
                .any(|event| event == Event::Goal);
            explorer.budget += rest;
            if is_reached && explorer.path.state.sp::<A>() != Value::Sum(number(A::SP), 0) {
                start = earlier;
            }
            below = earlier;
        }
        start
    }

    fn replay_from(&mut self, start: u64, function: Option<&Range<u64>>) -> Outcome {
        self.step.note(format_args!("replaying the prologue at {start:#x}"));
        let (explorer, entry_sp) = (&mut *self.explorer, Value::Sum(number(A::SP), 0));
        let aim = match self.landmark {
            Landmark::Call(return_address) => Aim::Call(return_address),
            Landmark::Other { address, .. } => Aim::Instruction(address),
        };
        explorer.start::<A>(self.reader.abi(), Position::new(start, self.isa), aim);
        // A small function that never returns need not save the registers that it uses.
        let is_far_guess = A::CALL_PUSHES_RETURN_ADDRESS
            && function.is_none()
            && self.landmark.address().abs_diff(start) > 1024;
        let (mut dispatch, mut at_call, mut in_doubt) = (None, None, None);
        while let Some(event) = explorer.next(self.reader, self.step) {
            let path = &explorer.path;
            let (state, sp) = (&path.state, path.state.sp::<A>());
            match (event, self.landmark) {
                // Arguments are being pushed: a prologue that saves one register saves all that it uses.
                (Event::Call, _)
                    if A::CALL_PUSHES_RETURN_ADDRESS
                        && function.is_none()
                        && path.calls == 0
                        && state.slots().len() > 1
                        && loses_a_register::<A>(state) =>
                {
                    return Outcome::NoPrologue;
                }
                // It may be a case of a `switch`, which this path has run into by mistake.
                (Event::Call, Landmark::Call(goal))
                    if path.at.address == goal && path.is_doubtful =>
                {
                    let layout = Layout::of_replay::<A>(state)
                        .filter(|_| path.arguments != Arguments::Abandoned);
                    in_doubt = in_doubt.or(layout.filter(fits_a_call::<A>));
                }
                (Event::Call, Landmark::Call(goal)) if path.at.address == goal => {
                    return Layout::of_replay::<A>(state)
                        .filter(fits_a_call::<A>)
                        .map_or(Outcome::NoPrologue, Outcome::Reached);
                }
                (Event::Call, _)
                    if function.is_none()
                        && !path.is_doubtful
                        && !has_saved_return_address::<A>(state) =>
                {
                    return Outcome::NoPrologue;
                }
                (Event::Call, _)
                    if is_far_guess && !path.is_doubtful && loses_a_register::<A>(state) =>
                {
                    return Outcome::NoPrologue;
                }
                (Event::Call, _)
                    if function.is_some_and(|function| function.end == path.at.address) => {}
                (Event::Call, _) => {
                    if at_call.is_none() && !path.is_doubtful && path.arguments == Arguments::None {
                        at_call = Layout::of_replay::<A>(state).filter(fits_a_call::<A>);
                    }
                    explorer.run_past_call::<A>(self.reader);
                }
                // Padding after a call, and then the landmark: it is in the next function.
                (Event::Goal, _) if path.is_doubtful && function.is_none() => {}
                (Event::Goal, _) => {
                    return Layout::of_replay::<A>(state)
                        .map_or(Outcome::NoPrologue, Outcome::Reached);
                }
                (Event::Return, _)
                    if function.is_none() && !path.is_doubtful && pops_too_much::<A>(sp) =>
                {
                    return Outcome::NoPrologue;
                }
                // A callee that pops its arguments makes a frame that is gone look as if it were not.
                (Event::Indirect { .. }, _) if path.calls > 0 && has_restored_all::<A>(state) => {}
                (Event::Indirect { .. }, _)
                    if sp != entry_sp && !path.is_doubtful && dispatch.is_none() =>
                {
                    dispatch = Layout::of_replay::<A>(state);
                }
                _ => {}
            }
        }
        if let (Some(layout), false) = (in_doubt, explorer.met_open_jump) {
            return Outcome::Reached(layout);
        }
        let is_call = matches!(self.landmark, Landmark::Call(_));
        // An exception's landing pad has no path to it, and in a huge function one may be missed.
        let is_within = function.is_some()
            || explorer.extent.saturating_add(LANDING_PAD_BYTES) > self.landmark.address();
        let is_in_body = !matches!(self.landmark, Landmark::Other { follows_lookup: false, .. });
        let body = at_call.filter(|_| {
            is_within && is_in_body && (is_call || explorer.extent > self.landmark.address())
        });
        dispatch
            .filter(|layout| !is_call || fits_a_call::<A>(layout))
            .or(in_doubt)
            .or(body)
            .map_or(Outcome::Unrelated, Outcome::Dispatches)
    }
}

/// Where the call itself saves the return address, this asks whether there is a frame at all.
fn has_saved_return_address<A: Arch>(state: &State) -> bool {
    if A::CALL_PUSHES_RETURN_ADDRESS {
        return state.sp::<A>() != Value::Sum(number(A::SP), 0);
    }
    A::LR.is_some_and(|lr| state.slots().iter().any(|slot| slot.value == Value::Sum(number(lr), 0)))
}

fn has_restored_all<A: Arch>(state: &State) -> bool {
    state
        .callee_saved::<A>()
        .iter()
        .all(|&register| state.get(number(register)) == Value::Sum(number(register), 0))
}

fn loses_a_register<A: Arch>(state: &State) -> bool {
    state.callee_saved::<A>().iter().map(|&register| number(register)).any(|register| {
        let original = Value::Sum(register, 0);
        state.get(register) != original && !state.slots().iter().any(|slot| slot.value == original)
    })
}

fn pops_too_much<A: Arch>(sp_after_return: Value) -> bool {
    !matches!(sp_after_return, Value::Sum(root, offset) if root == number(A::SP) && offset <= Layout::at_entry::<A>().offset)
}

/// Whether a function could make a call with this frame. It must have aligned the stack, which a
/// pushed return address leaves out of line, or else have saved the link register.
fn fits_a_call<A: Arch>(layout: &Layout) -> bool {
    if A::CALL_PUSHES_RETURN_ADDRESS {
        layout.base != A::SP || layout.offset % 16 == 0
    } else {
        matches!(layout.return_address, Location::Saved(_))
    }
}
