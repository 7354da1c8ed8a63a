//! The ways to read the code at one address, and the choice among them.

use arrayvec::ArrayVec;
use unwind_core::{
    Answer, Arch, Caller, Cause, FrameKind, Location, Method, Register, Rule, Step, Unwinder,
};

use crate::heuristics::{run_up, thumb_state};
use crate::infer::analysis::Analysis;
use crate::isa::effect::ALWAYS;
use crate::isa::{Isa, Position, Reader};

/// It is empty if the code's bytes are not known.
pub(crate) type Readings = ArrayVec<Position, 2>;

/// The ways to read the code at the frame's address, the likeliest first. On ARM there are two if
/// the Thumb state is in doubt, or if the frame's shape depends on flags that were not sampled.
pub(crate) fn of<A: Arch>(step: &Step<'_, A>, reader: &Reader<'_>) -> Readings {
    let address = step.address();
    let thumb = step.thumb().or_else(|| A::HAS_THUMB.then(|| step.code().is_thumb(address))?);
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
    let run_up = run_up::before(reader, isa, address);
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
pub(crate) fn choose<'a, 'b, A: Arch, U: Unwinder<A>>(
    analysis: &mut Analysis<'a, 'b, A, U>,
    starts: &[Position],
    answer_from: fn(&mut Analysis<'a, 'b, A, U>, Position) -> Answer,
) -> Answer {
    let (first, second) = match *starts {
        [first, second] => (first, second),
        [only] => return answer_from(analysis, only),
        _ => return Answer::NotMine,
    };
    let attempts = [first, second].map(|start| (answer_from(analysis, start), analysis.is_proven));
    let (answers, is_proven) =
        (attempts.map(|(answer, _)| answer), attempts.map(|(_, is_proven)| is_proven));
    let agree =
        matches!(&answers, [Answer::Rule(one), Answer::Rule(other)] if shape(one) == shape(other));
    let is_of_two_sets = first.isa != second.isa;
    if agree || answers[1] == Answer::NotMine || (is_of_two_sets && is_proven == [true, false]) {
        // The second reading has overwritten the registers that the first restored.
        let has_restored =
            analysis.step.wants_registers() || !matches!(answers[0], Answer::Rule(_));
        return if has_restored { answer_from(analysis, first) } else { answers[0] };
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
        [None, Some(_)] => answer_from(analysis, second),
        [_, Some(_)] if is_of_two_sets && is_proven == [false, true] => {
            answer_from(analysis, second)
        }
        [Some(one), Some(other)] if one != other && !is_of_two_sets => {
            Answer::Failed(Cause::Ambiguous)
        }
        _ => answer_from(analysis, first),
    }
}

/// What decides the caller's address and SP.
fn shape(rule: &Rule) -> ((Register, i32), Location) {
    (rule.caller_sp(), rule.return_address())
}
