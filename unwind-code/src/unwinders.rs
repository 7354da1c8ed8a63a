//! The public unwinders, and the choice among readings of one address.

use core::fmt;

use arrayvec::ArrayVec;
use unwind_core::{
    Answer, Arch, CacheKey, Caller, Cause, CodeKind, FrameKind, Location, Method, Register,
    ReturnSite, Rule, Step, Unwinder,
};

use crate::heuristics::{overwritten_return, run_up, thumb_state};
use crate::infer::analysis::{Analysis, Bench, Scope};
use crate::infer::roots;
use crate::isa::effect::ALWAYS;
use crate::isa::{Isa, Reader};
use crate::machine::explorer::Position;
use crate::os::linux::signal_frame::{self, SignalFrames};

/// The working memory of code analysis, about 20 KiB, with that of the unwinder that it wraps.
pub struct Scratch<A: Arch, Inner = ()> {
    bench: Bench<A>,
    inner: Inner,
}

impl<A: Arch, Inner: Default> Default for Scratch<A, Inner> {
    fn default() -> Self {
        Self { bench: Bench::new(), inner: Inner::default() }
    }
}

impl<A: Arch, Inner> fmt::Debug for Scratch<A, Inner> {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_struct("Scratch").finish_non_exhaustive()
    }
}

/// Unwinds by the machine code alone, wherever the code map has its bytes.
///
/// It also knows signal trampolines, and three kinds of root: a program's entry point, the new
/// thread's path out of `clone`, and the first frame of a `makecontext` fiber.
#[derive(Clone, Copy, Debug, Default)]
#[non_exhaustive]
pub struct CodeAnalysis;

impl CodeAnalysis {
    /// The unwinder.
    pub const fn new() -> Self {
        Self
    }
}

impl<A: Arch> Unwinder<A> for CodeAnalysis {
    type Scratch = Scratch<A>;

    fn step(&self, step: &mut Step<'_, A>, scratch: &mut Scratch<A>) -> Answer {
        unwind(step, None::<&SignalFrames>, scratch)
    }
}

/// Makes an unwinder that is exact only at call sites exact at every instruction.
///
/// An interrupted frame is run forward until it returns, or until it makes a call, where the inner
/// unwinder's answer is applied to the simulated state. Where the inner unwinder does not know an
/// address, or gives only a bound for SP, this does what [`CodeAnalysis`] does. Where the code's
/// bytes are not known, the inner unwinder's answer is all that there is.
#[derive(Clone, Copy, Debug, Default)]
pub struct Exact<U>(U);

impl<U> Exact<U> {
    /// Wraps `inner`.
    pub const fn new(inner: U) -> Self {
        Self(inner)
    }
}

impl<A: Arch, U: Unwinder<A>> Unwinder<A> for Exact<U> {
    type Scratch = Scratch<A, U::Scratch>;

    fn step(&self, step: &mut Step<'_, A>, scratch: &mut Self::Scratch) -> Answer {
        unwind(step, Some(&self.0), scratch)
    }

    fn cache_key(&self) -> CacheKey {
        CacheKey::of::<Self>().with_key(self.0.cache_key())
    }
}

/// Corrects tables that are right in a function's body, but may lag in its prologue and epilogues.
///
/// DWARF for ARM and AArch64 is often like that: clang's has no rows for them before version 15 (on
/// ARM, at all), and GCC's can describe two instructions at once. An interrupted frame is run forward
/// to the first return, call or computed jump, for at most 256 instructions. Every other frame, and
/// any on x86-64, where compilers' tables are exact, is left to the inner unwinder.
#[derive(Clone, Copy, Debug, Default)]
pub struct Corrected<U>(U);

impl<U> Corrected<U> {
    /// Wraps `inner`.
    pub const fn new(inner: U) -> Self {
        Self(inner)
    }
}

impl<A: Arch, U: Unwinder<A>> Unwinder<A> for Corrected<U> {
    type Scratch = Scratch<A, U::Scratch>;

    #[inline]
    fn step(&self, step: &mut Step<'_, A>, scratch: &mut Self::Scratch) -> Answer {
        match self.0.step(step, &mut scratch.inner) {
            stated @ (Answer::Rule(_) | Answer::Root)
                if A::LR.is_some() && step.kind() == FrameKind::Instruction =>
            {
                correct(step, stated, &self.0, scratch)
            }
            answer => answer,
        }
    }

    fn cache_key(&self) -> CacheKey {
        CacheKey::of::<Self>().with_key(self.0.cache_key())
    }
}

fn correct<A: Arch, U: Unwinder<A>>(
    step: &mut Step<'_, A>,
    stated: Answer,
    inner: &U,
    scratch: &mut Scratch<A, U::Scratch>,
) -> Answer {
    let Some(code) = step.code().code_at(step.address()) else { return stated };
    let (reader, bench) = (Reader::new(&code), &mut scratch.bench);
    let starts = readings(step, &reader);
    let mut is_root =
        |start: &Position| roots::is_root(&mut bench.explorer, &reader, step, start.isa);
    if stated == Answer::Root && starts.first().is_some_and(&mut is_root) {
        return stated;
    }
    let wrapped = Some((inner, &mut scratch.inner));
    match (
        stated,
        choose(
            &mut Analysis {
                step,
                reader,
                bench,
                inner: wrapped,
                scope: Scope::Nearby,
                is_proven: false,
            },
            &starts,
        ),
    ) {
        (Answer::Rule(stated), Answer::Rule(found)) if says_the_same(&stated, &found) => {
            inner.step(step, &mut scratch.inner)
        }
        (_, Answer::NotMine | Answer::Failed(_)) => inner.step(step, &mut scratch.inner),
        (_, found) => found,
    }
}

/// Whether the rules agree.
fn says_the_same(stated: &Rule, found: &Rule) -> bool {
    let places =
        |rule: &Rule| [rule.return_address(), rule.frame_pointer(), rule.thumb_frame_pointer()];
    stated.caller_sp() == found.caller_sp() && places(stated) == places(found)
}

/// What decides the caller's address and SP.
fn shape(rule: &Rule) -> ((Register, i32), Location) {
    (rule.caller_sp(), rule.return_address())
}

fn unwind<A: Arch, U: Unwinder<A>>(
    step: &mut Step<'_, A>,
    inner: Option<&U>,
    scratch: &mut Scratch<A, U::Scratch>,
) -> Answer {
    let Scratch { bench, inner: inner_scratch } = scratch;
    let mut ask_inner = |step: &mut Step<'_, A>| {
        inner.map_or(Answer::NotMine, |inner| inner.step(step, inner_scratch))
    };
    let map = step.code();
    let Some(code) = map.code_at(step.lookup_address()).or_else(|| map.code_at(step.address()))
    else {
        return ask_inner(step);
    };
    match signal_frame::answer(step, &code) {
        Answer::NotMine => {}
        answer => return answer,
    }
    let reader = Reader::new(&code);
    if overwritten_return::has_lost_its_caller(step, &reader) {
        step.note(format_args!(
            "the exception unwinder has overwritten this frame's return address"
        ));
        return Answer::Failed(Cause::ImplausibleCaller);
    }
    let starts = readings(step, &reader);
    let Some(&likeliest) = starts.first() else { return ask_inner(step) };

    let is_return = step.kind() == FrameKind::Return;
    let site = code.return_site::<A>(step.address(), likeliest.isa == Isa::Thumb);
    if (is_return && site == ReturnSite::ContextStart)
        || roots::is_root(&mut bench.explorer, &reader, step, likeliest.isa)
    {
        return Answer::Root;
    }
    let at_call = if is_return { ask_inner(step) } else { Answer::NotMine };
    match at_call {
        Answer::NotMine
        | Answer::Failed(
            Cause::UnknownRegister | Cause::UnreadableMemory | Cause::ImplausibleCaller,
        ) => {}
        Answer::Rule(rule) if !rule.is_sp_exact() => {}
        Answer::Caller(caller) if caller.sp().exact().is_none() => {}
        answer => return answer,
    }

    let scope = if code.kind() == CodeKind::Anonymous { Scope::Generated } else { Scope::Compiled };
    let wrapped = inner.map(|inner| (inner, &mut *inner_scratch));
    match (
        choose(
            &mut Analysis { step, reader, bench, inner: wrapped, scope, is_proven: false },
            &starts,
        ),
        inner,
    ) {
        // A JIT's frames are whole nearly everywhere, though its code may not show it.
        (Answer::NotMine, Some(inner)) if scope == Scope::Generated => {
            inner.step(step, inner_scratch)
        }
        (Answer::NotMine, _) => at_call,
        (answer, _) => answer,
    }
}

/// The ways to read the code at the frame's address, the likeliest first. On ARM there are two if
/// the Thumb state is in doubt, or if the frame's shape depends on flags that were not sampled.
fn readings<A: Arch>(step: &Step<'_, A>, reader: &Reader<'_>) -> ArrayVec<Position, 2> {
    let address = step.address();
    let thumb = step.thumb().or_else(|| A::THUMB_FP.and_then(|_| step.code().is_thumb(address)));
    let Some(isa) =
        Isa::of::<A>(thumb == Some(true)).filter(|_| reader.holds(step.lookup_address()))
    else {
        return ArrayVec::new();
    };
    if !isa.is_arm() || step.kind() != FrameKind::Instruction {
        return [Position::new(address, isa)].into_iter().collect();
    }
    let (isa, is_certain) =
        if thumb.is_some() { (isa, true) } else { thumb_state::guess(reader, address) };
    let run_up = run_up::from(reader, isa, address);
    let start = Position { if_then: run_up.if_then, ..Position::new(address, isa) };
    match run_up.sp_condition {
        ALWAYS if is_certain => [start].into_iter().collect(),
        ALWAYS => {
            [start, Position::new(address, if isa == Isa::Thumb { Isa::A32 } else { Isa::Thumb })]
                .into()
        }
        condition => [condition, condition ^ 1].map(|assumed| Position { assumed, ..start }).into(),
    }
}

/// Lets the sample decide between two readings, if they differ.
fn choose<A: Arch, U: Unwinder<A>>(
    analysis: &mut Analysis<'_, '_, A, U>,
    starts: &[Position],
) -> Answer {
    let (first, second) = match *starts {
        [first, second] => (first, second),
        [only] => return analysis.answer(only),
        _ => return Answer::NotMine,
    };
    let attempts = [first, second].map(|start| (analysis.answer(start), analysis.is_proven));
    let (answers, is_proven) =
        (attempts.map(|(answer, _)| answer), attempts.map(|(_, is_proven)| is_proven));
    let agree =
        matches!(&answers, [Answer::Rule(one), Answer::Rule(other)] if shape(one) == shape(other));
    let is_of_two_sets = first.isa != second.isa;
    if agree || answers[1] == Answer::NotMine || (is_of_two_sets && is_proven == [true, false]) {
        // The second reading has overwritten the registers that the first restored.
        let has_restored =
            analysis.step.wants_registers() || !matches!(answers[0], Answer::Rule(_));
        return if has_restored { analysis.answer(first) } else { answers[0] };
    }
    let step = &mut *analysis.step;
    let callers = answers.map(|answer| {
        let caller = match answer {
            Answer::Rule(rule) => step.apply(&rule).ok()?,
            Answer::Caller(caller) => caller,
            _ => return None,
        };
        // Whichever way it was found, it must follow a call to count here.
        Some(Caller::new(Method::CodeAnalysis, caller.address(), caller.sp().lower_bound()?))
            .filter(|caller| step.is_plausible(caller))
    });
    match callers {
        [None, Some(_)] => analysis.answer(second),
        [_, Some(_)] if is_of_two_sets && is_proven == [false, true] => analysis.answer(second),
        [Some(one), Some(other)] if one != other && !is_of_two_sets => {
            Answer::Failed(Cause::Ambiguous)
        }
        _ => analysis.answer(first),
    }
}
