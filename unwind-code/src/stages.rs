//! The separate questions that this crate can answer about one frame.

use core::fmt;

use unwind_core::{
    Answer, Arch, Cause, Code, CodeKind, FrameKind, ReturnSite, Rule, Step, Unwinder,
};

use crate::function::store::Origin;
use crate::heuristics::{landing, overwritten_return};
use crate::infer::analysis::Analysis;
use crate::infer::forward::Scope;
use crate::infer::guesses::{self, Question};
use crate::infer::readings::{self, Readings};
use crate::infer::{correct, fibers, roots};
use crate::isa::{Isa, Reader};
use crate::{Scratch, generated, os};

/// The stages of a chain, for one frame. They share their work, so the code is analysed only once.
///
/// Make one for each step, and ask it in the order of its methods, with [`Step::ask_in_turn`]. Any
/// stage may be left out. `S` is the scratch of the unwinders that the stages are given.
///
/// ```
/// use unwind_code::{Scratch, Stages};
/// use unwind_core::{Answer, Step, Unwinder, X86_64};
///
/// fn step<U: Unwinder<X86_64, Scratch = ()>>(
///     tables: &U,
///     step: &mut Step<'_, X86_64>,
///     scratch: &mut Scratch<X86_64>,
/// ) -> Answer {
///     step.ask_in_turn(&mut (Stages::new(scratch), tables), &[
///         |(stages, _), step| stages.root(step),
///         |(stages, tables), step| stages.call_site_tables(step, tables),
///         |(stages, tables), step| stages.analysis(step, tables),
///     ])
/// }
/// ```
pub struct Stages<'a, A: Arch, S = ()> {
    scratch: &'a mut Scratch<A, S>,
    /// The ways to read the frame's code, once a stage has needed them.
    readings: Option<Option<Readings>>,
    /// A stage has recognised the frame. If the walk rejects that answer, any other would be false.
    is_recognised: bool,
    /// The last rule that a stage was sure of. If a later stage is asked, the walk has rejected it.
    rejected: Option<Rule>,
    /// The rule that the exact tables gave. The same goes for it.
    misstated: Option<Rule>,
    /// The tables for call sites have said all that they can.
    are_tables_done: bool,
    /// Whether the analysis had an answer, once it has run.
    analysis_answered: Option<bool>,
    /// It found two callers for two readings of the code, and could not choose.
    was_ambiguous: bool,
}

impl<'a, A: Arch, S> Stages<'a, A, S> {
    /// The stages for a new frame. Nothing is worked out until a stage needs it.
    #[inline]
    pub fn new(scratch: &'a mut Scratch<A, S>) -> Self {
        Self {
            scratch,
            readings: None,
            is_recognised: false,
            rejected: None,
            misstated: None,
            are_tables_done: false,
            analysis_answered: None,
            was_ambiguous: false,
        }
    }

    /// Asks tables that are meant to hold at every instruction, and corrects them as
    /// [`Corrected`](crate::Corrected) describes.
    #[inline]
    pub fn exact_tables(
        &mut self,
        step: &mut Step<'_, A>,
        tables: &impl Unwinder<A, Scratch = S>,
    ) -> Answer {
        if let Some(rule) = in_saving_routine(step) {
            return Answer::Rule(rule);
        }
        let stated = tables.step(step, &mut self.scratch.inner);
        self.misstated = if let Answer::Rule(rule) = stated { Some(rule) } else { None };
        let answer = match stated {
            _ if fibers::may_be_said_of_a_stub::<A>(stated) && self.is_stub_of_fiber(step) => {
                Answer::Root
            }
            _ if step.kind() == FrameKind::Instruction
                && correct::tables_may_lag(step, &stated) =>
            {
                let Scratch { memory, inner } = &mut *self.scratch;
                correct::answer(step, stated, &mut (tables, inner), memory)
            }
            _ => stated,
        };
        self.remember(answer)
    }

    #[inline]
    fn remember(&mut self, answer: Answer) -> Answer {
        if let Answer::Rule(rule) = answer {
            self.rejected = Some(rule).filter(|rule| !rule.is_guessed());
        }
        answer
    }

    /// Steps through a signal trampoline, as [`SignalFrames`](crate::SignalFrames) does.
    pub fn signal_frame(&mut self, step: &mut Step<'_, A>) -> Answer {
        let answer = code_of(step).map_or(Answer::NotMine, |code| os::signal_frame(step, &code));
        self.is_recognised |= answer != Answer::NotMine;
        answer
    }

    /// Recognises the roots that [`CodeAnalysis`](crate::CodeAnalysis) lists. It fails for a frame
    /// whose way to its caller is known to be destroyed, or gives the handler that it is about to enter.
    pub fn root(&mut self, step: &mut Step<'_, A>) -> Answer {
        let Some(code) = code_of(step).filter(|_| !self.is_recognised) else {
            return Answer::NotMine;
        };
        let reader = Reader::new::<A>(&code);
        let answer = if let Some(answer) = landing::landing_frame(step, &reader) {
            answer
        } else if overwritten_return::has_lost_its_caller(step, &reader) {
            step.note(format_args!(
                "the exception unwinder has overwritten this frame's return address"
            ));
            Answer::Failed(Cause::ImplausibleCaller)
        } else if self.is_root(step, &code) {
            Answer::Root
        } else {
            return Answer::NotMine;
        };
        self.is_recognised = true;
        answer
    }

    fn is_root(&mut self, step: &mut Step<'_, A>, code: &Code<'_>) -> bool {
        let Some(isa) = self.readings(step, code).map(|readings| readings.likeliest.isa) else {
            return false;
        };
        let starts_fiber = step.kind() == FrameKind::Return
            && code.return_site::<A>(step.address(), isa == Isa::Thumb) == ReturnSite::ContextStart;
        starts_fiber
            || roots::is_root(&mut self.scratch.memory, &Reader::new::<A>(code), step, isa)
            || self.is_stub_of_fiber(step)
            || self.returns_to_zero(step)
    }

    #[inline(never)]
    fn is_stub_of_fiber(&mut self, step: &Step<'_, A>) -> bool {
        let follows_no_call = |code: Code<'_>| {
            let site = code.return_site::<A>(step.address(), step.thumb() == Some(true));
            code.kind() == CodeKind::Module && site == ReturnSite::Implausible
        };
        step.kind() == FrameKind::Return
            && code_of(step).is_some_and(follows_no_call)
            && self.never_returns(step)
    }

    fn returns_to_zero(&mut self, step: &mut Step<'_, A>) -> bool {
        let caller = self.rejected.take().and_then(|rule| step.apply(&rule).ok());
        caller.is_some_and(|caller| caller.address() == 0) && self.never_returns(step)
    }

    fn never_returns(&mut self, step: &Step<'_, A>) -> bool {
        let Some((code, readings)) = self.readable_code(step) else { return false };
        let explorer = &mut self.scratch.memory.explorer;
        let is_root =
            fibers::never_returns(explorer, &Reader::new::<A>(&code), step, readings.likeliest);
        if is_root {
            step.note(format_args!("a root: a fiber's first frame, from which no path returns"));
        }
        is_root
    }

    /// Asks tables that hold only at call sites, if the frame is at one or its code is not known.
    ///
    /// An answer that analysis may improve on, such as a mere bound for SP, is left to that stage.
    pub fn call_site_tables(
        &mut self,
        step: &mut Step<'_, A>,
        tables: &impl Unwinder<A, Scratch = S>,
    ) -> Answer {
        let has_bytes = self.readable_code(step).is_some();
        if self.is_recognised || (has_bytes && step.kind() != FrameKind::Return) {
            return Answer::NotMine;
        }
        let answer = tables.step(step, &mut self.scratch.inner);
        self.are_tables_done = !(has_bytes && is_weak(answer));
        if self.are_tables_done { self.remember(answer) } else { Answer::NotMine }
    }

    /// Runs a JIT's code forward until it returns, on x86-64 and AArch64.
    ///
    /// `landmarks` is asked about each computed jump that a path comes to, and about each address in
    /// a module that it jumps to, as if the frame had been interrupted there. That is the place for
    /// tables, and for what is known of a runtime's interpreter.
    pub fn generated_code(
        &mut self,
        step: &mut Step<'_, A>,
        landmarks: &impl Unwinder<A, Scratch = S>,
    ) -> Answer {
        let is_generated =
            |(code, _): &(Code<'_>, _)| scope_of(code) == Scope::Generated && !A::HAS_THUMB;
        let Some((code, readings)) = self.readable_code(step).filter(is_generated) else {
            return Answer::NotMine;
        };
        let Scratch { memory, inner } = &mut *self.scratch;
        generated::answer(
            step,
            (Reader::new::<A>(&code), readings.likeliest),
            memory,
            &mut (landmarks, inner),
        )
    }

    /// Finds the frame among the rows of its function, or runs the code forward until it returns or
    /// comes to a call that `tables` know. A guess is checked against the call that it leads to.
    pub fn analysis(
        &mut self,
        step: &mut Step<'_, A>,
        tables: &impl Unwinder<A, Scratch = S>,
    ) -> Answer {
        if self.returns_to_zero(step) {
            return Answer::Root;
        }
        let Some((code, readings)) = self.readable_code(step) else {
            let code = code_of(step).filter(|_| !self.is_recognised);
            return code.map_or(Answer::NotMine, |code| os::kernel_entry(step, &code));
        };
        if let Some(rule) = in_saving_routine(step) {
            return Answer::Rule(rule);
        }
        let Scratch { memory, inner } = &mut *self.scratch;
        memory.first_calls.clear();
        let (reader, question) = (Reader::new::<A>(&code), Question::of(step, tables.cache_key()));
        let needs_only_rule = !step.wants_registers() && !step.is_observed();
        let recent = memory.guesses.get(question, step, &reader).filter(|_| needs_only_rule);
        let mut at_calls = (tables, &mut *inner);
        let mut analysis = Analysis::new(step, reader, memory, &mut at_calls, scope_of(&code));
        let start = readings.likeliest;
        if let Some(rule) =
            self.misstated.and_then(|it| correct::by_rows(&mut analysis, start, &it))
        {
            return Answer::Rule(rule);
        }
        // If that is refuted or rejected, the next stage needs the paths that analysis leaves behind.
        let recalled = recent.map(|rule| analysis.check_guess(Answer::Rule(rule)));
        let recalled = recalled.filter(|answer| guesses::will_stand(analysis.step, answer));
        let answer = if let Some(answer) = recalled {
            answer
        } else {
            let found = readings::choose(&mut analysis, readings, Analysis::answer);
            let holds_in_any_sample = !analysis.step.depends_on_sample();
            let checked = analysis.check_guess(found);
            if let (Answer::Rule(rule), None) = (found, recent)
                && holds_in_any_sample
                && step.depends_on_sample()
            {
                memory.guesses.add(question, Origin::of(&reader, step.code()), rule);
            }
            checked
        };
        self.analysis_answered = Some(answer != Answer::NotMine);
        self.was_ambiguous = answer == Answer::Failed(Cause::Ambiguous);
        match answer {
            Answer::NotMine if !self.are_tables_done && is_frame_whole(step, &code) => {
                tables.step(step, inner)
            }
            _ => self.remember(answer),
        }
    }

    /// Asks an unwinder of last resort that holds only at call sites, such as frame pointers.
    ///
    /// For an interrupted frame, it is asked about the first call that the analysis came to.
    pub fn last_resort(
        &mut self,
        step: &mut Step<'_, A>,
        unwinder: &impl Unwinder<A, Scratch = S>,
    ) -> Answer {
        if self.returns_to_zero(step) {
            return Answer::Root;
        }
        let (Some((code, readings)), Some(analysis_answered)) =
            (self.readable_code(step), self.analysis_answered)
        else {
            return match self.call_site_tables(step, unwinder) {
                Answer::NotMine => self.analysis(step, unwinder),
                answer => answer,
            };
        };
        let Scratch { memory, inner } = &mut *self.scratch;
        let (kind, is_whole) = (step.kind(), is_frame_whole(step, &code));
        let at_calls = &mut (unwinder, inner);
        let mut analysis =
            Analysis::new(step, Reader::new::<A>(&code), memory, at_calls, scope_of(&code));
        if analysis_answered && let Some(answer) = analysis.answer_as_leaf(readings.likeliest) {
            return answer;
        }
        // Without the tables, only one of two readings may lead anywhere, so both are run again.
        let answer_from =
            if self.was_ambiguous { Analysis::answer } else { Analysis::answer_at_first_call };
        let answer = match kind {
            // The analysis outranks a weak answer, even if the walk has rejected what it found.
            FrameKind::Return => match analysis.answer_of_inner() {
                answer if analysis_answered && is_weak(answer) => Answer::NotMine,
                answer => answer,
            },
            _ => match readings::choose(&mut analysis, readings, answer_from) {
                Answer::NotMine if !analysis_answered && is_whole => analysis.answer_of_inner(),
                answer => answer,
            },
        };
        analysis.check_guess(answer)
    }

    /// The frame's code and the ways to read it, if there is any to analyse.
    fn readable_code<'b>(&mut self, step: &Step<'b, A>) -> Option<(Code<'b>, Readings)> {
        let code = code_of(step).filter(|_| !self.is_recognised)?;
        Some((code, self.readings(step, &code)?))
    }

    fn readings(&mut self, step: &Step<'_, A>, code: &Code<'_>) -> Option<Readings> {
        *self.readings.get_or_insert_with(|| readings::of(step, &Reader::new::<A>(code)))
    }
}

/// A trampoline may be the first thing in its page, so the address itself is tried too.
fn code_of<'a, A: Arch>(step: &Step<'a, A>) -> Option<Code<'a>> {
    let map = step.code();
    map.code_at(step.lookup_address()).or_else(|| map.code_at(step.address()))
}

/// Tables make such a routine a function of its own, and are wrong at its end.
#[inline]
fn in_saving_routine<A: Arch>(step: &mut Step<'_, A>) -> Option<Rule> {
    #[cfg(feature = "riscv")]
    if matches!(Isa::of::<A>(false), Some(Isa::Riscv64 | Isa::Riscv32))
        && step.kind() == FrameKind::Instruction
    {
        let rule =
            crate::isa::riscv::saving_routine::rule(step, &Reader::new::<A>(&code_of(step)?))?;
        A::CALLEE_SAVED.iter().for_each(|&register| step.keep(register));
        return Some(rule);
    }
    let _ = step;
    None
}

fn scope_of(code: &Code<'_>) -> Scope {
    if code.kind() == CodeKind::Anonymous { Scope::Generated } else { Scope::Compiled }
}

/// Whether what holds at call sites can be taken to hold here. A JIT's frames are whole nearly
/// everywhere, though its code may not show it.
fn is_frame_whole<A: Arch>(step: &Step<'_, A>, code: &Code<'_>) -> bool {
    step.kind() == FrameKind::Return || scope_of(code) == Scope::Generated
}

/// Whether analysis may do better than this answer from tables.
fn is_weak(answer: Answer) -> bool {
    match answer {
        Answer::Failed(cause) => matches!(
            cause,
            Cause::UnknownRegister | Cause::UnreadableMemory | Cause::ImplausibleCaller
        ),
        Answer::Rule(rule) => !rule.is_sp_exact(),
        Answer::Caller(caller) => caller.sp().exact().is_none(),
        _ => false,
    }
}

impl<A: Arch, S> fmt::Debug for Stages<'_, A, S> {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_struct("Stages").finish_non_exhaustive()
    }
}
