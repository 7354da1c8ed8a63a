//! One frame's analysis: forward to a return or to a call that a table knows, else by replay.

use core::cell::OnceCell;

use unwind_core::{Answer, Arch, FrameKind, Method, Step, Unwinder};

use crate::heuristics::pushed_arguments::Arguments;
use crate::heuristics::run_up;
use crate::infer::finding::Finding;
use crate::infer::forward;
use crate::infer::layout::Layout;
use crate::infer::replay::{Landmark, Replay};
use crate::infer::simulate::{self};
use crate::infer::working_memory::WorkingMemory;
use crate::isa::{Position, Reader};
use crate::machine::explorer::{Aim, Event};
use crate::os;

const FORWARD_BUDGET: u32 = 2048;
const NEARBY_BUDGET: u32 = 256;

/// The analysis of one frame.
pub(crate) struct Analysis<'a, 'b, A: Arch, U: Unwinder<A>> {
    pub(crate) step: &'a mut Step<'b, A>,
    reader: Reader<'b>,
    memory: &'a mut WorkingMemory<A>,
    /// An unwinder that is exact at call sites.
    inner: (&'a U, &'a mut U::Scratch),
    scope: Scope,
    /// Whether the last answer came from a path that leaves the function for certain, or that ends
    /// at a call that the inner unwinder knows.
    pub(crate) is_proven: bool,
}

/// How much an analysis may take for granted.
#[derive(Clone, Copy, PartialEq, Eq)]
pub(crate) enum Scope {
    /// A compiler's code, which keeps the platform's calling convention.
    Compiled,
    /// A JIT's code. Its callees may pop arguments, and build or take down its frame for it.
    Generated,
    /// Only the way to the first call, jump or return; the inner unwinder is right from there on.
    Nearby,
}

enum Outcome {
    Found(Finding, Method),
    Answered(Answer),
    Nothing,
}

/// What a search that found no certain return has to go on.
#[derive(Default)]
struct Leads {
    call: Option<Landmark>,
    jump: Option<Landmark>,
    /// The first return that may belong to another function.
    doubtful: Option<Finding>,
    /// That return is in doubt only for breaking the calling convention, as a small function may.
    is_unconventional: bool,
    /// SP moved by an amount that only the sample knows.
    needs_amount: bool,
    /// Every path was followed to its end, and none left the function or made a call.
    is_dead_end: bool,
    /// One of those paths met no instruction, so the code is probably being read in the wrong set.
    is_junk: bool,
}

impl<'a, 'b, A: Arch, U: Unwinder<A>> Analysis<'a, 'b, A, U> {
    pub(crate) fn new(
        step: &'a mut Step<'b, A>,
        reader: Reader<'b>,
        memory: &'a mut WorkingMemory<A>,
        inner: (&'a U, &'a mut U::Scratch),
        scope: Scope,
    ) -> Self {
        Self { step, reader, memory, inner, scope, is_proven: false }
    }

    /// The answer for a frame that is at `start`.
    ///
    /// The first attempt knows nothing of the sample, so that its answer can be cached. If that is
    /// not enough for an interrupted frame, a second is seeded with values from its registers.
    pub(crate) fn answer(&mut self, start: Position) -> Answer {
        let is_interrupted = self.step.kind() == FrameKind::Instruction;
        for is_seeded in [false, true] {
            let may_try_again = is_interrupted && !is_seeded;
            let mut leads = Leads::default();
            self.is_proven = false;
            // The first path usually settles it, and is cheap to follow when no other is kept.
            let mut outcome = Outcome::Nothing;
            if may_try_again {
                outcome = self.run_forward(start, Aim::FirstEnd, false, &mut leads);
            }
            if let Outcome::Nothing = outcome {
                leads = Leads::default();
                outcome = self.run_forward(start, Aim::Return, is_seeded, &mut leads);
            }

            let is_exact = !matches!(
                outcome,
                Outcome::Nothing | Outcome::Found(Finding { is_sp_exact: false, .. }, _)
            );
            if may_try_again && leads.needs_amount && !is_exact {
                continue;
            }
            if matches!(outcome, Outcome::Nothing) && self.scope != Scope::Nearby {
                outcome = self
                    .replay(start, &leads)
                    .map_or(Outcome::Nothing, |found| Outcome::Found(found, Method::CodeAnalysis));
            }
            match outcome {
                Outcome::Found(finding, _)
                    if self.scope == Scope::Generated && !self.holds_in_a_jit(&finding) =>
                {
                    break;
                }
                Outcome::Nothing => break,
                Outcome::Answered(answer) => return answer,
                Outcome::Found(finding, method) => {
                    match self.as_rule(&finding, method, is_seeded) {
                        Some(answer) => return answer,
                        None if may_try_again => {}
                        None => return simulate::caller(self.step, &finding).into(),
                    }
                }
            }
        }
        self.step.note(format_args!("the code does not show where the caller is"));
        Answer::NotMine
    }

    /// The inner unwinder's answer about the first call that an earlier analysis came to from `start`.
    pub(crate) fn answer_at_first_call(&mut self, start: Position) -> Answer {
        let Some(call) = self.memory.first_calls.get(start) else { return Answer::NotMine };
        let is_seeded = call.is_seeded;
        self.memory.explorer.path = call.path;
        let outcome = self.ask_inner();
        self.is_proven = outcome.is_some();
        match outcome {
            Some(Outcome::Found(finding, method)) => self
                .as_rule(&finding, method, is_seeded)
                .unwrap_or_else(|| simulate::caller(self.step, &finding).into()),
            Some(Outcome::Answered(answer)) => answer,
            // That path has lost the frame pointer, but one to another call may have kept it.
            Some(Outcome::Nothing) => self.answer(start),
            None => Answer::NotMine,
        }
    }

    /// The answer for a frame that is at `start`, if that is in or just after a prologue.
    #[inline(never)]
    pub(crate) fn answer_near_entry(&mut self, start: Position) -> Option<Answer> {
        let WorkingMemory { explorer, at_jump, .. } = &mut *self.memory;
        let (reader, step, isa) = (&self.reader, &*self.step, start.isa);
        let landmark = Landmark::Other { address: start.address, follows_lookup: false };
        let layout = Replay { explorer, reader, step, isa, landmark, may_guess: false }
            .layout_near_entry(NEARBY_BUDGET)?;
        at_jump.state.reset::<A>(reader.abi());
        let finding = Finding::through::<A>(&at_jump.state, &layout)?;
        self.as_rule(&finding, Method::CodeAnalysis, false)
    }

    /// A finding as a rule, if it holds for every sample and a rule can say it.
    fn as_rule(&mut self, finding: &Finding, method: Method, is_seeded: bool) -> Option<Answer> {
        let rule = finding.to_rule::<A>(method).filter(|_| !is_seeded)?;
        if self.step.wants_registers() {
            simulate::restore(self.step, finding);
        }
        Some(Answer::Rule(rule))
    }

    /// In a JIT's code, a frame pointer or a return is proof. Anything else is a guess, which is made
    /// only for an interrupted frame, and only if the sample bears it out.
    fn holds_in_a_jit(&mut self, finding: &Finding) -> bool {
        self.is_proven
            || finding.is_from_frame_pointer::<A>()
            || (self.step.kind() == FrameKind::Instruction
                && matches!(simulate::caller(self.step, finding), Ok(Answer::Caller(caller)) if self.step.is_plausible(&caller)))
    }

    /// Puts the explorer at the frame's address, with the state that is known there.
    fn begin(&mut self, start: Position, aim: Aim, is_seeded: bool) {
        let explorer = &mut self.memory.explorer;
        explorer.budget = if self.scope == Scope::Nearby { NEARBY_BUDGET } else { FORWARD_BUDGET };
        explorer.start::<A>(self.reader.abi(), start, aim);
        if is_seeded {
            simulate::seed(self.step, &mut explorer.path.state);
        }
    }

    fn run_forward(
        &mut self,
        start: Position,
        aim: Aim,
        is_seeded: bool,
        leads: &mut Leads,
    ) -> Outcome {
        let ways = if matches!(aim, Aim::FirstEnd) { "its likeliest path" } else { "all paths" };
        self.step.note(format_args!("running the code forward, along {ways}"));
        self.begin(start, aim, is_seeded);
        let function_end = OnceCell::new();
        if self.step.kind() == FrameKind::Return {
            self.memory.at_call = self.memory.explorer.path;
            self.memory.explorer.path.last = run_up::direct_call(&self.reader, start);
            leads.call = Some(Landmark::Call(start.address));
            self.run_past_call(&function_end);
        }
        let mut has_event = false;
        while let Some(event) = self.memory.explorer.next(&self.reader, self.step) {
            has_event = true;
            if event == Event::Call && self.memory.explorer.path.calls == 0 {
                if let Some(outcome @ (Outcome::Found(..) | Outcome::Answered(_))) =
                    self.ask_inner()
                {
                    self.is_proven = true;
                    return outcome;
                }
                self.memory.first_calls.offer(start, &self.memory.explorer.path, is_seeded);
                // Pushed arguments make a call's frame unlike that of the body, which may stand in for it.
                let is_plain = self.memory.explorer.path.arguments == Arguments::None;
                if leads.call.is_none()
                    || (is_plain && self.memory.at_call.arguments != Arguments::None)
                {
                    self.memory.at_call = self.memory.explorer.path;
                    leads.call = Some(Landmark::Call(self.memory.at_call.at.address));
                }
            }
            let path = &self.memory.explorer.path;
            leads.needs_amount |= path.state.needs_amount;
            match (forward::exit::<A>(&self.reader, path, event), event) {
                (Some(finding), _) if !forward::is_doubtful::<A>(path, &finding) => {
                    self.step.note(format_args!("the function is left at {:#x}", path.last));
                    self.is_proven = event == Event::Return
                        || (event == Event::TailCall && self.scope != Scope::Generated);
                    return Outcome::Found(finding, Method::CodeAnalysis);
                }
                (Some(finding), _) if !forward::ran_through_a_function::<A>(path, &finding) => {
                    leads.is_unconventional |= leads.doubtful.is_none() && !path.is_doubtful;
                    leads.doubtful.get_or_insert(finding);
                }
                (None, Event::Indirect { .. }) if self.scope == Scope::Nearby => {
                    return self.ask_inner().unwrap_or(Outcome::Nothing);
                }
                (None, Event::Call)
                    if self.scope == Scope::Nearby || matches!(aim, Aim::FirstEnd) => {}
                (None, Event::Call) => self.run_past_call(&function_end),
                (None, Event::Indirect { follows_lookup })
                    if leads.jump.is_none() && !path.is_doubtful =>
                {
                    self.memory.at_jump = *path;
                    leads.jump = Some(Landmark::Other { address: path.last, follows_lookup });
                }
                _ => {}
            }
        }
        let explorer = &self.memory.explorer;
        leads.is_junk = !has_event && explorer.met_junk;
        leads.is_dead_end = !has_event && explorer.budget > 0;
        Outcome::Nothing
    }

    /// A call that is its function's last instruction does not return.
    fn run_past_call(&mut self, function_end: &OnceCell<Option<u64>>) {
        let step = &*self.step;
        let end = function_end
            .get_or_init(|| Some(step.code().whole_function_at(step.lookup_address())?.end));
        match &mut self.memory.explorer {
            explorer if *end == Some(explorer.path.at.address) => explorer.abandon_path(),
            explorer => explorer.run_past_call::<A>(&self.reader),
        }
    }

    /// Applies the inner unwinder to the state in which the path has come to a call. It gives
    /// `None` if that has no answer, and nothing if the state lacks what its rule needs.
    fn ask_inner(&mut self) -> Option<Outcome> {
        let (inner, scratch) = &mut self.inner;
        let WorkingMemory { explorer, simulation, .. } = &mut *self.memory;
        let (step, path) = (&mut *self.step, &explorer.path);
        step.note(format_args!("the path comes to a call or a jump at {:#x}", path.last));
        let mut answer = simulation.ask_about_address(step, path, *inner, scratch);
        if !matches!(answer, Answer::Rule(_) | Answer::Root | Answer::NotMine) {
            answer = simulation.ask_about_sample(step, path, *inner, scratch).into();
        }
        let rule = match answer {
            Answer::NotMine => return None,
            // It is about the frame as it will be at the call, however it was chosen.
            Answer::Rule(rule) => rule,
            answer => return Some(Outcome::Answered(answer)),
        };
        let layout = Layout::of_rule::<A>(&rule, path.state.abi());
        let Some(finding) = Finding::through::<A>(&path.state, &layout) else {
            return Some(Outcome::Nothing);
        };
        let is_as_at_call = finding.to_rule::<A>(rule.method()) == Some(rule);
        let method = if is_as_at_call { rule.method() } else { Method::CodeAnalysis };
        if step.wants_registers() {
            // The rule does not say where the other registers are, but the unwinder restores them.
            let _ = simulation.ask_about_sample(step, path, *inner, scratch);
        }
        Some(Outcome::Found(finding, method))
    }

    /// Each attempt is a function of its own, so that only one of them is on a handler's stack.
    fn replay(&mut self, start: Position, leads: &Leads) -> Option<Finding> {
        if let found @ Some(_) = self.replay_to_landmarks(start, leads) {
            return found;
        }
        if !leads.is_unconventional && !leads.is_junk && self.step.kind() == FrameKind::Instruction
        {
            return self.replay_to_here(start, leads);
        }
        leads
            .doubtful
            .filter(|finding| leads.is_unconventional || finding.is_from_frame_pointer::<A>())
    }

    #[inline(never)]
    fn replay_to_landmarks(&mut self, start: Position, leads: &Leads) -> Option<Finding> {
        let WorkingMemory { explorer, at_call, at_jump, .. } = &mut *self.memory;
        let (reader, step) = (&self.reader, &*self.step);
        // An unconventional return is better evidence than a prologue from which no path leads here.
        let may_guess = !leads.is_unconventional && !os::requires_tables(reader.abi());
        // A far landmark may be in a cold part of the function, away from its prologue.
        let mut landmarks = [(leads.call, &*at_call), (leads.jump, &*at_jump)];
        landmarks.sort_unstable_by_key(|(_, path)| path.last.abs_diff(start.address) >> 12);
        for (landmark, path) in landmarks {
            let Some(landmark) = landmark else { continue };
            let isa = path.at.isa;
            let layout =
                match (Replay { explorer, reader, step, isa, landmark, may_guess }).layout() {
                    Some(layout) => layout,
                    None if matches!(landmark, Landmark::Call(_)) => continue,
                    // With no prologue before it, the jump is a tail call, or a `switch` without a frame.
                    None => Layout::at_entry::<A>(),
                };
            let finding = Finding::through::<A>(&path.state, &layout);
            if finding.as_ref().is_some_and(|finding| !forward::is_doubtful::<A>(path, finding)) {
                return finding;
            }
        }
        None
    }

    #[inline(never)]
    fn replay_to_here(&mut self, start: Position, leads: &Leads) -> Option<Finding> {
        let WorkingMemory { explorer, at_jump, .. } = &mut *self.memory;
        let (reader, step, isa) = (&self.reader, &*self.step, start.isa);
        let landmark = Landmark::Other { address: start.address, follows_lookup: false };
        let may_guess = !os::requires_tables(reader.abi());
        let layout = Replay { explorer, reader, step, isa, landmark, may_guess }
            .layout()
            .or(leads.is_dead_end.then(Layout::at_entry::<A>))?;
        at_jump.state.reset::<A>(reader.abi());
        Finding::through::<A>(&at_jump.state, &layout)
    }
}
