//! Runs the code forward from a frame's address, to a return or to a call that a table knows.

use core::cell::OnceCell;

use unwind_core::{Answer, Arch, FrameKind, Method, Registers, Step};

use crate::heuristics::pushed_arguments::Arguments;
use crate::heuristics::run_up;
use crate::infer::finding::Finding;
use crate::infer::inner::Inner;
use crate::infer::layout::Layout;
use crate::infer::working_memory::WorkingMemory;
use crate::infer::{path_ends, simulate};
use crate::isa::{Isa, Position, Reader};
use crate::machine::explorer::{Aim, Event};
use crate::machine::path::Path;
use crate::machine::value::Value;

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

#[derive(Clone, Copy, PartialEq, Eq)]
pub(super) enum Sureness {
    Proved,
    /// It holds if some calls return, or if a computed jump is a tail call. Unless a row bears it
    /// out, it is a guess.
    Likely,
    Guess,
}

impl Sureness {
    pub(super) fn mark(self, answer: Answer) -> Answer {
        if self == Self::Proved { answer } else { answer.guessed() }
    }
}

#[derive(Clone, Copy)]
pub(super) enum Outcome {
    Found(Finding, Method, Sureness),
    Answered(Answer),
    Nothing,
}

/// What a search has seen beside its outcome.
#[derive(Default)]
pub(super) struct Leads {
    /// It has come to a return, a certain tail call, or a call that the inner unwinder knows.
    pub(super) has_exit: bool,
    /// That also gave the caller's SP exactly.
    pub(super) has_exact_exit: bool,
    /// The working memory has a path to a call, and one to a computed jump.
    pub(super) has_call: bool,
    pub(super) has_jump: bool,
    /// The first return that may belong to another function.
    pub(super) doubtful: Option<Finding>,
    /// That return is in doubt only for breaking the calling convention, as a small function may.
    pub(super) is_unconventional: bool,
    /// SP moved by an amount that only the sample knows.
    pub(super) needs_amount: bool,
    /// Every path was followed to its end, and none left the function or made a call.
    pub(super) is_dead_end: bool,
    /// One of those paths met no instruction, so the code is probably being read in the wrong set.
    pub(super) is_junk: bool,
}

pub(super) struct Forward<'a, 'b, A: Arch> {
    pub(super) step: &'a mut Step<'b, A>,
    pub(super) reader: Reader<'b>,
    pub(super) memory: &'a mut WorkingMemory<A>,
    /// An unwinder that is exact at call sites.
    pub(super) inner: &'a mut dyn Inner<A>,
    pub(super) scope: Scope,
}

impl<A: Arch> Forward<'_, '_, A> {
    /// Searches until the explorer's budget is spent. A seeded search starts with values from the
    /// sample's registers.
    #[inline(never)]
    pub(super) fn run(
        &mut self,
        start: Position,
        aim: Aim,
        is_seeded: bool,
        leads: &mut Leads,
    ) -> Outcome {
        let ways = if matches!(aim, Aim::FirstEnd) { "its likeliest path" } else { "all paths" };
        self.step.note(format_args!("running the code forward, along {ways}"));
        let explorer = &mut self.memory.explorer;
        explorer.start::<A>(self.reader.abi(), start, aim);
        if is_seeded {
            simulate::seed(self.step, &mut explorer.path.state);
        }
        let function_end = OnceCell::new();
        if self.step.kind() == FrameKind::Return {
            (self.memory.at_call, leads.has_call) = (explorer.path, true);
            explorer.path.last = run_up::direct_call(&self.reader, start);
            self.run_past_call(&function_end);
        }
        let mut has_event = false;
        while let Some(event) = self.memory.explorer.next(&self.reader, self.step) {
            has_event = true;
            if event == Event::Call && self.memory.explorer.path.calls == 0 {
                if let Some(outcome @ (Outcome::Found(..) | Outcome::Answered(_))) =
                    self.ask_inner()
                {
                    leads.note_exit(&outcome);
                    return outcome;
                }
                self.keep_first_call(start, is_seeded, leads);
            }
            let path = &self.memory.explorer.path;
            leads.needs_amount |= path.state.needs_amount;
            match (path_ends::exit::<A>(&self.reader, path, event), event) {
                (Some(finding), _) if !path_ends::is_doubtful::<A>(path, &finding) => {
                    self.step.note(format_args!("the function is left at {:#x}", path.last));
                    let is_certain_exit = match event {
                        Event::Return => true,
                        Event::TailCall => self.scope != Scope::Generated,
                        _ => A::LR.is_some() && matches!(finding.return_address, Value::Loaded(..)),
                    };
                    let sureness = self.sureness(path, is_certain_exit, &finding);
                    let outcome = Outcome::Found(finding, Method::CodeAnalysis, sureness);
                    if is_certain_exit {
                        leads.note_exit(&outcome);
                    }
                    return outcome;
                }
                (Some(finding), _) if !path_ends::ran_through_a_function::<A>(path, &finding) => {
                    leads.is_unconventional |= leads.doubtful.is_none() && !path.is_doubtful;
                    leads.doubtful.get_or_insert(finding);
                }
                (None, Event::Indirect { .. }) if self.scope == Scope::Nearby => {
                    return self.ask_inner().unwrap_or(Outcome::Nothing);
                }
                (None, Event::Call)
                    if self.scope == Scope::Nearby || matches!(aim, Aim::FirstEnd) => {}
                (None, Event::Call) => self.run_past_call(&function_end),
                (None, Event::Indirect { .. }) if !leads.has_jump && !path.is_doubtful => {
                    (self.memory.at_jump, leads.has_jump) = (*path, true);
                }
                _ => {}
            }
        }
        let explorer = &self.memory.explorer;
        leads.is_junk = !has_event && explorer.met_junk;
        leads.is_dead_end = !has_event && explorer.budget > 0;
        Outcome::Nothing
    }

    fn keep_first_call(&mut self, start: Position, is_seeded: bool, leads: &mut Leads) {
        let WorkingMemory { explorer, first_calls, at_call, .. } = &mut *self.memory;
        first_calls.offer(start, &explorer.path, is_seeded);
        // Pushed arguments make a call's frame unlike that of the body, which may stand in for it.
        let is_plain = explorer.path.arguments == Arguments::None;
        if !leads.has_call || (is_plain && at_call.arguments != Arguments::None) {
            (*at_call, leads.has_call) = (explorer.path, true);
        }
    }

    /// A path that runs past a call that never returns comes to the exit of another frame. It would
    /// hardly find a frame pointer restored there, or exactly the frame that it has made itself.
    fn sureness(&self, path: &Path, is_certain_exit: bool, finding: &Finding) -> Sureness {
        let calls_return = path.sp_at_call == Value::Unknown || finding.is_frameless::<A>();
        let pops_record = finding.is_from_frame_pointer::<A>();
        let is_proof =
            (is_certain_exit && calls_return) || pops_record || self.scope == Scope::Nearby;
        if is_proof { Sureness::Proved } else { Sureness::Likely }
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
    pub(super) fn ask_inner(&mut self) -> Option<Outcome> {
        let WorkingMemory { explorer, simulation, .. } = &mut *self.memory;
        let (step, path) = (&mut *self.step, &explorer.path);
        step.note(format_args!("the path comes to a call or a jump at {:#x}", path.last));
        let at = Registers::at_return(path.at.address | u64::from(path.at.isa == Isa::Thumb), 0);
        let answer = simulation.ask(step, path, at, self.inner);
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
        let sureness = if rule.is_guessed() { Sureness::Guess } else { Sureness::Proved };
        let here =
            finding.to_rule::<A>(rule.method()).map(|here| sureness.mark(Answer::Rule(here)));
        let method = if here == Some(answer) { rule.method() } else { Method::CodeAnalysis };
        if step.wants_registers() {
            // The rule does not say where the other registers are, but the unwinder restores them.
            let _ = simulation.ask_again_about_sample(step, path, self.inner);
        }
        Some(Outcome::Found(finding, method, sureness))
    }
}

impl Leads {
    fn note_exit(&mut self, outcome: &Outcome) {
        self.has_exit = true;
        self.has_exact_exit =
            !matches!(outcome, Outcome::Found(Finding { is_sp_exact: false, .. }, ..));
    }
}
