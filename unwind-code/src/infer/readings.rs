//! The ways to read the code at one address, and the choice among them.

use unwind_core::{Answer, Arch, Caller, Cause, FrameKind, Location, Method, Register, Rule, Step};

use crate::heuristics::run_up;
use crate::heuristics::thumb_state::{self, Clarity};
use crate::infer::analysis::Analysis;
use crate::infer::guesses;
use crate::isa::effect::ALWAYS;
use crate::isa::{Isa, Position, Reader};

#[derive(Clone, Copy)]
pub(crate) struct Readings {
    pub(crate) likeliest: Position,
    /// On ARM there is a second if nothing gives the Thumb state, or if the frame's shape depends
    /// on flags that were not sampled.
    other: Option<Position>,
    clarity: Clarity,
}

impl Readings {
    /// Whether the bytes speak clearly for the likeliest.
    pub(crate) fn is_clear(&self) -> bool {
        self.clarity >= Clarity::Clear
    }
}

/// The ways to read the code at the frame's address, if its bytes are known.
pub(crate) fn of<A: Arch>(step: &Step<'_, A>, reader: &Reader<'_>) -> Option<Readings> {
    let address = step.address();
    let thumb = step.thumb().or_else(|| A::HAS_THUMB.then(|| step.code().is_thumb(address))?);
    let isa = Isa::of::<A>(thumb == Some(true)).filter(|_| reader.holds(step.lookup_address()))?;
    if !isa.is_arm() || step.kind() != FrameKind::Instruction {
        return Some(Readings {
            likeliest: Position::new(address, isa),
            other: None,
            clarity: Clarity::Certain,
        });
    }
    let (isa, clarity) =
        if thumb.is_some() { (isa, Clarity::Certain) } else { thumb_state::guess(reader, address) };
    let run_up = run_up::before(reader, isa, address);
    let start = Position { if_then: run_up.if_then, ..Position::new(address, isa) };
    Some(match run_up.sp_condition {
        ALWAYS => {
            let other_set = if isa == Isa::Thumb { Isa::A32 } else { Isa::Thumb };
            let may_be_other = thumb.is_none() && address.is_multiple_of(4);
            Readings {
                likeliest: start,
                other: may_be_other.then(|| Position::new(address, other_set)),
                clarity,
            }
        }
        condition => {
            let [likeliest, other] =
                [condition, condition ^ 1].map(|assumed| Position { assumed, ..start });
            Readings { likeliest, other: Some(other), clarity: Clarity::Doubtful }
        }
    })
}

/// The answer of one reading. If two differ, the sample decides, and the answer is a guess unless
/// that rules the other out.
pub(crate) fn choose<'a, 'b, A: Arch>(
    analysis: &mut Analysis<'a, 'b, A>,
    readings: Readings,
    answer_from: fn(&mut Analysis<'a, 'b, A>, Position) -> Answer,
) -> Answer {
    let (first, first_answer) = (readings.likeliest, answer_from(analysis, readings.likeliest));
    let first_is_proven = analysis.is_proven;
    // Thumb code may pass for an A32 leaf, whose return address is a stale LR, and A32 code for
    // anything in Thumb. Only an A32 epilogue has too many fixed bits for that.
    let has_a32_epilogue = readings.is_clear() && first.isa == Isa::A32 && has_frame(first_answer);
    let is_settled = first_is_proven && (readings.clarity == Clarity::Certain || has_a32_epilogue);
    let Some(second) = readings.other.filter(|_| !is_settled) else { return first_answer };
    let answers = [first_answer, answer_from(analysis, second)];
    let is_proven = [first_is_proven, analysis.is_proven];

    let agree =
        matches!(&answers, [Answer::Rule(one), Answer::Rule(other)] if shape(one) == shape(other));
    let is_of_two_sets = first.isa != second.isa;
    let is_outranked = is_of_two_sets && !is_proven[1] && (is_proven[0] || readings.is_clear());
    if agree || answers[1] == Answer::NotMine || is_outranked {
        // The second reading has overwritten the registers that the first restored.
        let has_restored =
            analysis.step.wants_registers() || !matches!(answers[0], Answer::Rule(_));
        return if has_restored { answer_from(analysis, first) } else { answers[0] };
    }
    let step = &mut *analysis.step;
    let callers = answers.map(|answer| {
        let caller = guesses::caller_under(step, &answer)?;
        // Whichever way it was found, it must follow a call to count here.
        Some(Caller::new(Method::CodeAnalysis, caller.address(), caller.sp().lower_bound()?))
            .filter(|caller| step.is_plausible(caller))
    });
    let has_better_evidence = !(readings.is_clear() && is_proven[0])
        && (is_proven[1], has_frame(answers[1])) > (is_proven[0], has_frame(answers[0]));
    match callers {
        [Some(one), Some(other)] if one == other => answer_from(analysis, first),
        [Some(_), Some(_)] if !is_of_two_sets => Answer::Failed(Cause::Ambiguous),
        [Some(_), Some(_)] => {
            let [better, worse] =
                if has_better_evidence { [second, first] } else { [first, second] };
            let guess = answer_from(analysis, better).guessed();
            let is_refuted = matches!(analysis.check_guess(guess), Answer::Failed(_));
            answer_from(analysis, if is_refuted { worse } else { better }).guessed()
        }
        [None, Some(_)] if is_of_two_sets => answer_from(analysis, second).guessed(),
        [None, Some(_)] => answer_from(analysis, second),
        [_, None] => answer_from(analysis, first),
    }
}

fn has_frame(answer: Answer) -> bool {
    matches!(answer, Answer::Rule(rule) if matches!(rule.return_address(), Location::Saved(_)))
}

/// What decides the caller's address and SP.
fn shape(rule: &Rule) -> ((Register, i32), Location) {
    (rule.caller_sp(), rule.return_address())
}
