//! One frame's analysis: by the rows of its function, or forward from its address.

use unwind_core::{Answer, Arch, FrameKind, Method, Step};

use crate::function::entry::Entry;
use crate::function::search::Located;
use crate::infer::finding::Finding;
use crate::infer::forward::{Forward, Leads, Outcome, Scope, Sureness};
use crate::infer::guesses::{self, Reach};
use crate::infer::inner::Inner;
use crate::infer::layout::Layout;
use crate::infer::working_memory::WorkingMemory;
use crate::infer::{path_ends, simulate};
use crate::isa::effect::ALWAYS;
use crate::isa::{Isa, Position, Reader};
use crate::machine::explorer::Aim;
use crate::machine::state::State;
use crate::os;

const FORWARD_BUDGET: u32 = 2048;
/// For the way to the next call or return, where tables or rows can take over if it is far.
const NEARBY_BUDGET: u32 = 256;

/// The analysis of one frame.
pub(crate) struct Analysis<'a, 'b, A: Arch> {
    pub(crate) step: &'a mut Step<'b, A>,
    reader: Reader<'b>,
    memory: &'a mut WorkingMemory<A>,
    /// An unwinder that is exact at call sites.
    inner: &'a mut dyn Inner<A>,
    scope: Scope,
    /// Whether the last answer came from a function's rows, from a path that leaves the function
    /// for certain, or from one that ends at a call that the inner unwinder knows.
    pub(crate) is_proven: bool,
}

impl<'a, 'b, A: Arch> Analysis<'a, 'b, A> {
    pub(crate) fn new(
        step: &'a mut Step<'b, A>,
        reader: Reader<'b>,
        memory: &'a mut WorkingMemory<A>,
        inner: &'a mut dyn Inner<A>,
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
            let outcome = self.weigh_evidence(start, is_seeded, &mut leads);
            self.is_proven = match outcome {
                Outcome::Found(_, _, sureness) => sureness != Sureness::Guess || leads.has_exit,
                Outcome::Answered(_) => true,
                Outcome::Nothing => false,
            };
            match outcome {
                Outcome::Answered(answer) => return answer,
                Outcome::Found(Finding { is_sp_exact: false, .. }, ..)
                | Outcome::Found(_, _, Sureness::Guess)
                | Outcome::Nothing
                    if may_try_again && leads.needs_amount && !leads.has_exact_exit => {}
                Outcome::Found(finding, ..)
                    if self.scope == Scope::Generated && !self.holds_in_a_jit(&finding) =>
                {
                    break;
                }
                Outcome::Found(finding, method, sureness) => {
                    let answer = match self.as_rule(&finding, method, is_seeded) {
                        Some(answer) => answer,
                        None if may_try_again && leads.has_exit => continue,
                        None => simulate::caller(self.step, &finding).into(),
                    };
                    return sureness.mark(answer);
                }
                Outcome::Nothing => break,
            }
        }
        self.step.note(format_args!("the code does not show where the caller is"));
        Answer::NotMine
    }

    /// Gathers evidence from the cheapest on, until some of it is proof.
    fn weigh_evidence(&mut self, start: Position, is_seeded: bool, leads: &mut Leads) -> Outcome {
        let (code, address) = (self.step.code(), self.step.lookup_address());
        let function =
            (self.scope != Scope::Nearby).then(|| code.whole_function_at(address)).flatten();
        let entry = function.map(|function| Entry::of_bounds(&function, start.isa));
        // The first path often settles it, and is cheap to follow when no other is kept.
        let mut is_first_path_endless = false;
        if self.step.kind() == FrameKind::Instruction && !is_seeded {
            let is_alone = entry.is_none() && self.scope != Scope::Nearby;
            let budget = if is_alone { FORWARD_BUDGET } else { NEARBY_BUDGET };
            match self.run_forward(start, Aim::FirstEnd, budget, false, leads) {
                Outcome::Found(_, Method::CodeAnalysis, Sureness::Likely) | Outcome::Nothing => {}
                outcome => return outcome,
            }
            is_first_path_endless = is_alone && self.memory.explorer.budget == 0;
            *leads = Leads::default();
        }
        if self.scope == Scope::Nearby {
            return self.run_forward(start, Aim::Return, NEARBY_BUDGET, is_seeded, leads);
        }

        let mut by_rows = entry.and_then(|entry| self.by_rows(start, Some(entry)));
        if let Some((finding, Sureness::Proved)) = by_rows {
            return Outcome::Found(finding, Method::CodeAnalysis, Sureness::Proved);
        }
        // A search of all paths would start with that one too.
        let budget = if is_first_path_endless { 0 } else { FORWARD_BUDGET };
        let forward = match self.run_forward(start, Aim::Return, budget, is_seeded, leads) {
            Outcome::Found(finding, Method::CodeAnalysis, Sureness::Likely) => Some(finding),
            Outcome::Nothing => None,
            outcome => return outcome,
        };
        if entry.is_none() && !leads.is_junk {
            by_rows = self.by_rows(start, None);
        }
        let found = match (by_rows, forward) {
            (Some((rows, Sureness::Proved)), _) => Some((rows, Sureness::Proved)),
            // The way here and the way on cannot be misled by the same call.
            (Some((rows, _)), Some(forward)) if rows.has_same_caller(&forward) => {
                Some((forward, Sureness::Proved))
            }
            // A path that runs into the next function loses the link register, and ends there.
            (None, Some(forward)) if A::LR.is_some() && leads.has_exit => {
                Some((forward, Sureness::Proved))
            }
            (_, Some(forward)) => Some((forward, Sureness::Guess)),
            (_, None) => self.by_leads(start, entry, by_rows, leads),
        };
        found.map_or(Outcome::Nothing, |(finding, sureness)| {
            Outcome::Found(finding, Method::CodeAnalysis, sureness)
        })
    }

    /// The inner unwinder's answer about the frame itself.
    pub(crate) fn answer_of_inner(&mut self) -> Answer {
        self.inner.step(self.step)
    }

    /// The inner unwinder's answer about the first call that an earlier analysis came to from `start`.
    pub(crate) fn answer_at_first_call(&mut self, start: Position) -> Answer {
        let Some(call) = self.memory.first_calls.get(start) else { return Answer::NotMine };
        let is_seeded = call.is_seeded;
        self.memory.explorer.path = call.path;
        let outcome = self.forward().ask_inner();
        self.is_proven = outcome.is_some();
        match outcome {
            Some(Outcome::Found(finding, method, sureness)) => sureness.mark(
                self.as_rule(&finding, method, is_seeded)
                    .unwrap_or_else(|| simulate::caller(self.step, &finding).into()),
            ),
            Some(Outcome::Answered(answer)) => answer,
            // That path has lost the frame pointer, but one to another call may have kept it.
            Some(Outcome::Nothing) => self.answer(start),
            None => Answer::NotMine,
        }
    }

    /// The answer of the rows of the function at `entry`, or else of one whose prologue is found.
    #[inline(never)]
    pub(crate) fn answer_by_rows(&mut self, start: Position, entry: Option<Entry>) -> Answer {
        let Some((finding, sureness)) = self.by_rows(start, entry) else { return Answer::NotMine };
        sureness
            .mark(self.as_rule(&finding, Method::CodeAnalysis, false).unwrap_or(Answer::NotMine))
    }

    /// A guess, or what the call that it leads to makes of it.
    #[inline(never)]
    pub(crate) fn check_guess(&mut self, guess: Answer) -> Answer {
        // A JIT's calls go through stubs, and are patched while it runs.
        if !guess.is_guessed() || self.scope == Scope::Generated {
            return guess;
        }
        let Some(callee) = self.step.callee_of_caller(&guess) else { return guess };
        match guesses::reach(&mut self.memory.search, self.step, callee) {
            Reach::Reaches(located, isa) if !located.is_guess && self.may_be_in(isa) => {
                self.step.note(format_args!("the caller has called {callee:#x}, which comes here"));
                let Some((finding, _)) = self.finding_here(&located) else { return guess };
                self.as_rule(&finding, Method::CodeAnalysis, false)
                    .unwrap_or_else(|| simulate::caller(self.step, &finding).into())
            }
            Reach::Reaches(..) | Reach::Unknown => guess,
            Reach::Misses => guesses::refuted(self.step, callee),
        }
    }

    /// For an interrupted frame whose other answers have failed: supposes that it has no frame yet. That
    /// counts only if it leads to a direct call whose function comes here.
    #[inline(never)]
    pub(crate) fn answer_as_leaf(&mut self, start: Position) -> Option<Answer> {
        if self.step.kind() != FrameKind::Instruction || start.assumed != ALWAYS {
            return None;
        }
        let finding = self.finding_without_frame()?;
        let guess = Answer::Rule(finding.to_rule::<A>(Method::CodeAnalysis)?.guessed());
        Some(self.check_guess(guess))
            .filter(|it| matches!(it, Answer::Rule(rule) if !rule.is_guessed()))
    }

    fn may_be_in(&self, isa: Isa) -> bool {
        self.step.thumb().is_none_or(|is_thumb| is_thumb == (isa == Isa::Thumb))
    }

    /// A finding as a rule, if it holds for every sample and a rule can say it.
    fn as_rule(&mut self, finding: &Finding, method: Method, is_seeded: bool) -> Option<Answer> {
        let rule = finding.to_rule::<A>(method).filter(|_| !is_seeded)?;
        if self.step.wants_registers() {
            simulate::restore(self.step, finding);
        }
        Some(Answer::Rule(rule))
    }

    /// In a JIT's code, a frame pointer or a return is evidence. Anything else is a guess that is
    /// made only for an interrupted frame, and only if the sample bears it out.
    fn holds_in_a_jit(&mut self, finding: &Finding) -> bool {
        self.is_proven
            || finding.is_from_frame_pointer::<A>()
            || (self.step.kind() == FrameKind::Instruction
                && matches!(simulate::caller(self.step, finding), Ok(Answer::Caller(caller)) if self.step.is_plausible(&caller)))
    }

    fn forward(&mut self) -> Forward<'_, 'b, A> {
        let (step, memory, inner) = (&mut *self.step, &mut *self.memory, &mut *self.inner);
        Forward { step, reader: self.reader, memory, inner, scope: self.scope }
    }

    fn run_forward(
        &mut self,
        start: Position,
        aim: Aim,
        budget: u32,
        is_seeded: bool,
        leads: &mut Leads,
    ) -> Outcome {
        self.memory.explorer.budget = budget;
        self.forward().run(start, aim, is_seeded, leads)
    }

    fn locate(&mut self, address: u64, isa: Isa, entry: Option<Entry>) -> Option<Located> {
        let (search, reader, step) = (&mut self.memory.search, &self.reader, &*self.step);
        let located = match entry {
            Some(entry) => search.locate_from::<A>(entry, address, reader, step),
            // Where every function with a frame has a table, only proof goes against a leaf.
            None => (search.locate_by_prologue::<A>(address, isa, reader, step))
                .filter(|located| !located.is_guess || !os::requires_tables::<A>(reader.abi())),
        }?;
        let (entry, doubt) = (located.entry, if located.is_guess { "a guess" } else { "a row" });
        step.note(format_args!("the function at {entry:#x} has {doubt} for {address:#x}"));
        Some(located)
    }

    #[inline(never)]
    fn by_rows(&mut self, start: Position, entry: Option<Entry>) -> Option<(Finding, Sureness)> {
        // A row cannot say which way a conditional instruction has gone.
        if start.assumed != ALWAYS {
            return None;
        }
        let located = self.locate(self.step.lookup_address(), start.isa, entry)?;
        self.finding_here(&located)
    }

    fn finding_without_frame(&mut self) -> Option<Finding> {
        let state = &mut self.memory.explorer.path.state;
        state.reset::<A>(self.reader.abi());
        Finding::through::<A>(state, &Layout::at_entry::<A>())
    }

    fn finding_here(&mut self, located: &Located) -> Option<(Finding, Sureness)> {
        let state = &mut self.memory.explorer.path.state;
        state.reset::<A>(self.reader.abi());
        finding_at::<A>(state, located, self.step.kind() == FrameKind::Return, self.scope)
    }

    /// For a frame from which no path returns for certain, and that has no proved row.
    #[inline(never)]
    fn by_leads(
        &mut self,
        start: Position,
        entry: Option<Entry>,
        by_rows: Option<(Finding, Sureness)>,
        leads: &Leads,
    ) -> Option<(Finding, Sureness)> {
        let as_guess = |finding| (finding, Sureness::Guess);
        // A small function may break the calling convention, and then its return is good evidence.
        let doubtful =
            leads.doubtful.filter(|it| leads.is_unconventional || it.is_from_frame_pointer::<A>());
        let is_interrupted = self.step.kind() == FrameKind::Instruction;
        let at_call =
            (leads.has_call && is_interrupted).then(|| self.at_landmark(start, entry, true));
        let found = match (at_call.flatten(), by_rows, doubtful) {
            (proof @ Some((_, Sureness::Proved)), ..) => proof,
            (_, Some((rows, _)), Some(exit)) if exit.has_same_caller(&rows) => {
                Some((rows, Sureness::Proved))
            }
            (_, Some(_), Some(exit)) if leads.is_unconventional => Some(as_guess(exit)),
            (at_call, ..) => {
                let at_jump =
                    || leads.has_jump.then(|| self.at_landmark(start, entry, false)).flatten();
                by_rows.or(at_call).or_else(at_jump).or(doubtful.map(as_guess))
            }
        };
        found.or_else(|| {
            let is_leaf = leads.is_dead_end && !leads.is_junk && is_interrupted;
            self.finding_without_frame().filter(|_| is_leaf).map(as_guess)
        })
    }

    /// By the row of the first call or computed jump that a path from the frame has come to.
    fn at_landmark(
        &mut self,
        start: Position,
        entry: Option<Entry>,
        is_call: bool,
    ) -> Option<(Finding, Sureness)> {
        let address = if is_call { self.memory.at_call.last } else { self.memory.at_jump.last };
        let located = self.locate(address, start.isa, entry);
        let path = if is_call { &self.memory.at_call } else { &self.memory.at_jump };
        let (finding, sureness) = match located {
            Some(located) => finding_at::<A>(&path.state, &located, is_call, self.scope)?,
            None if is_call => return None,
            // With no prologue before it, the jump is a tail call, or a `switch` without a frame.
            None => {
                let is_leaf = os::requires_tables::<A>(self.reader.abi());
                let finding = Finding::through::<A>(&path.state, &Layout::at_entry::<A>())?;
                (finding, if is_leaf { Sureness::Proved } else { Sureness::Guess })
            }
        };
        let sureness = if path.calls > 0 { Sureness::Guess } else { sureness };
        (!path_ends::is_doubtful::<A>(path, &finding)).then_some((finding, sureness))
    }
}

/// What a row says, for a path that has come to its instruction in `state`.
fn finding_at<A: Arch>(
    state: &State,
    located: &Located,
    is_in_call: bool,
    scope: Scope,
) -> Option<(Finding, Sureness)> {
    let shape = if is_in_call { located.shape.during_call::<A>() } else { located.shape };
    let finding = Finding::of_shape::<A>(state, &shape, located.popped)?;
    // A JIT's callees may pop arguments, and build or take down its frame for it.
    let is_guess = located.is_guess || (scope == Scope::Generated && !shape.has_record());
    Some((finding, if is_guess { Sureness::Guess } else { Sureness::Proved }))
}
