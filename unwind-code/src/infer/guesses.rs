//! Checks a guess against the call that it leads to.
//!
//! If that call is direct, the function that it enters must be able to reach the frame's code. This
//! exposes a stale return address, a skipped frame and a misjudged Thumb state. It also brings an
//! entry that is certain, whose rows can turn the guess into proof.

use arrayvec::ArrayVec;
use unwind_core::{Answer, Arch, CacheKey, Caller, Cause, FrameKind, Rule, Step};

use crate::function::entry::{Entry, Source};
use crate::function::search::{FunctionSearch, Located};
use crate::function::store::Origin;
use crate::isa::{Isa, Reader};

/// How many functions are looked into, from the one that was called along its tail calls.
const FUNCTIONS: usize = 6;
const RECENT_GUESSES: usize = 8;

/// What a called function says about an address.
pub(crate) enum Reach {
    /// It leads there, in code of this instruction set.
    Reaches(Located, Isa),
    /// All its paths and tail calls are known, and none leads there.
    Misses,
    Unknown,
}

/// Whether the function at `callee`, with its Thumb bit, leads to the frame's instruction.
pub(crate) fn reach<A: Arch>(
    search: &mut FunctionSearch,
    step: &Step<'_, A>,
    callee: u64,
) -> Reach {
    let (code, address) = (step.code(), step.lookup_address());
    let start = callee & !u64::from(A::HAS_THUMB);
    // A call into another module would go through a stub, whose jump cannot be followed.
    let (Some(its_code), Some(isa)) = (code.code_at(start), Isa::of::<A>(start != callee)) else {
        return Reach::Unknown;
    };
    let (reader, mut is_open) = (Reader::new::<A>(&its_code), false);
    let mut entries = ArrayVec::<u64, FUNCTIONS>::from_iter([start]);
    for index in 0..FUNCTIONS {
        let Some(&start) = entries.get(index) else { break };
        let entry = Entry { address: start, isa, source: Source::Call };
        if let Some(located) = search.locate_from::<A>(entry, address, &reader, step) {
            return Reach::Reaches(located, isa);
        }
        let Some(function) = search.functions.get::<A>(entry, &reader, step) else {
            return Reach::Unknown;
        };
        is_open |= function.evidence.is_open || !reader.holds(start);
        for &target in &function.evidence.tail_calls {
            is_open |= !entries.contains(&target) && entries.try_push(target).is_err();
        }
    }
    if is_open { Reach::Unknown } else { Reach::Misses }
}

/// What is left of a guess whose caller has called a function that `Misses` the frame.
pub(crate) fn refuted<A: Arch>(step: &Step<'_, A>, callee: u64) -> Answer {
    step.note(format_args!("the guess leads to a call of {callee:#x}, which does not come here"));
    Answer::Failed(Cause::ImplausibleCaller)
}

/// Whether the walk is sure to accept this answer, so that no later stage is asked.
///
/// An answer that the walk may yet cache is not tried, since reading the sample would forbid that.
pub(crate) fn will_stand<A: Arch>(step: &mut Step<'_, A>, answer: &Answer) -> bool {
    step.depends_on_sample()
        && caller_under(step, answer).is_some_and(|caller| step.is_plausible(&caller))
}

/// The caller that an answer gives in this sample, unchecked.
pub(crate) fn caller_under<A: Arch>(step: &mut Step<'_, A>, answer: &Answer) -> Option<Caller> {
    match answer {
        Answer::Rule(rule) => step.apply(rule).ok(),
        Answer::Caller(caller) => Some(*caller),
        _ => None,
    }
}

/// The walk does not cache a guess that leads to a direct call, since each caller has to be checked.
/// These spare the analysis that made it.
pub(crate) struct RecentGuesses(ArrayVec<(Question, Origin, Rule), RECENT_GUESSES>);

/// All that a guess depends on, beside the code.
#[derive(Clone, Copy, PartialEq, Eq)]
pub(crate) struct Question(u64, FrameKind, Option<bool>, CacheKey);

impl Question {
    /// `tables` is the key of those that the analysis asks about calls.
    pub(crate) fn of<A: Arch>(step: &Step<'_, A>, tables: CacheKey) -> Self {
        Self(step.address(), step.kind(), step.thumb(), tables)
    }
}

impl RecentGuesses {
    #[inline(always)]
    pub(crate) fn new() -> Self {
        Self(ArrayVec::new())
    }

    pub(crate) fn get<A: Arch>(
        &mut self,
        question: Question,
        step: &Step<'_, A>,
        reader: &Reader<'_>,
    ) -> Option<Rule> {
        let (_, origin, rule) = self.0.iter_mut().rfind(|(asked, ..)| *asked == question)?;
        origin.is_current(reader, step.code()).then_some(*rule)
    }

    pub(crate) fn add(&mut self, question: Question, origin: Origin, rule: Rule) {
        if self.0.is_full() {
            self.0.pop_at(0);
        }
        let _ = self.0.try_push((question, origin, rule));
    }
}
