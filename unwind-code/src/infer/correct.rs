//! Checking a table's answer about an interrupted frame against the code nearby.

use unwind_core::{Abi, Answer, Arch, Architecture, Method, Rule, Step};

use crate::function::entry::Entry;
use crate::infer::analysis::Analysis;
use crate::infer::forward::Scope;
use crate::infer::inner::Inner;
use crate::infer::working_memory::WorkingMemory;
use crate::infer::{readings, roots};
use crate::isa::{Position, Reader};

/// Whether compilers are known to write tables that lag in prologues and epilogues, of the kind
/// that has `stated` this about an interrupted frame.
#[inline]
pub(crate) fn tables_may_lag<A: Arch>(step: &Step<'_, A>, stated: &Answer) -> bool {
    let method = match stated {
        Answer::Rule(rule) => Some(rule.method()),
        Answer::Root => None,
        _ => return false,
    };
    // Windows unwinds at any instruction itself. Compact unwind claims that only for stubs.
    let is_exact = matches!(method, Some(Method::Pe | Method::CompactUnwind | Method::Go));
    // For Apple's systems, clang describes no epilogue on x86-64 either.
    !is_exact && (A::LR.is_some() || step.abi() == Abi::Apple || may_be_blank::<A>(stated))
}

/// Whether an entry may only seem to say this, because it describes nothing. glibc has one for its lazy
/// binding on RISC-V, which does make a frame. On i686, the entry of `_start` also covers a small
/// function that reads the PC.
#[inline]
fn may_be_blank<A: Arch>(stated: &Answer) -> bool {
    matches!(A::ID, Architecture::I686 | Architecture::Riscv64 | Architecture::Riscv32)
        && match stated {
            Answer::Rule(rule) => claims_no_frame::<A>(rule),
            _ => A::LR.is_none(),
        }
}

/// What the code says, if that differs from what the `tables` have `stated`.
pub(crate) fn answer<A: Arch>(
    step: &mut Step<'_, A>,
    stated: Answer,
    tables: &mut dyn Inner<A>,
    memory: &mut WorkingMemory<A>,
) -> Answer {
    let Some(code) = step.code().code_at(step.address()) else { return stated };
    let reader = Reader::new::<A>(&code);
    let Some(readings) = readings::of(step, &reader) else { return stated };
    let start = readings.likeliest;
    if stated == Answer::Root && roots::is_root(memory, &reader, step, start.isa) {
        return stated;
    }
    let mut analysis = Analysis::new(step, reader, memory, tables, Scope::Nearby);
    // Where the tables stand they are asked again, as the analysis has undone what they restored.
    let found = match (stated, readings::choose(&mut analysis, readings, Analysis::answer)) {
        // The analysis may have had its answer from the same entry, at the next call.
        (Answer::Rule(_), Answer::Rule(found))
            if may_be_blank::<A>(&stated) && claims_no_frame::<A>(&found) =>
        {
            Answer::NotMine
        }
        (_, found) => found,
    };
    match (stated, found) {
        (Answer::Rule(stated), Answer::Rule(found)) if agree(&stated, &found) => tables.step(step),
        // clang describes a prologue only at its end, and a long function may go far before its
        // first call. So a claim that there is no frame yet is also checked against the function's rows.
        (Answer::Rule(stated), Answer::NotMine)
            if claims_no_frame::<A>(&stated) && readings.is_clear() =>
        {
            // If the table's entry starts inside a frame, its code refutes it as a function.
            let function = analysis.step.code().function_at(start.address);
            let entry = function.map(|function| Entry::of_bounds(&function, start.isa));
            match analysis.answer_by_rows(start, entry) {
                Answer::Rule(found) if !claims_no_frame::<A>(&found) => Answer::Rule(found),
                _ => tables.step(step),
            }
        }
        (_, Answer::NotMine | Answer::Failed(_)) => tables.step(step),
        (_, found) => found,
    }
}

/// What the function's own rows prove, where that is not the `rejected` rule of its table. The CFI of
/// hand-written code can be wrong throughout, as in glibc's `memcpy` for i686.
#[inline(never)]
pub(crate) fn by_rows<A: Arch>(
    analysis: &mut Analysis<'_, '_, A>,
    start: Position,
    rejected: &Rule,
) -> Option<Rule> {
    let function = analysis.step.code().function_at(analysis.step.lookup_address())?;
    match analysis.answer_by_rows(start, Some(Entry::of_bounds(&function, start.isa))) {
        Answer::Rule(found) if !found.is_guessed() && !agree(rejected, &found) => Some(found),
        _ => None,
    }
}

#[inline]
pub(super) fn claims_no_frame<A: Arch>(rule: &Rule) -> bool {
    rule.caller_sp() == (A::SP, if A::CALL_PUSHES_RETURN_ADDRESS { A::WORD as i32 } else { 0 })
}

fn agree(stated: &Rule, found: &Rule) -> bool {
    let places =
        |rule: &Rule| [rule.return_address(), rule.frame_pointer(), rule.thumb_frame_pointer()];
    stated.caller_sp() == found.caller_sp() && places(stated) == places(found)
}
