//! Evidence that a frame is the first of a fiber, whatever library made that.
//!
//! Nobody has called a fiber's first function, so its return address is made up. It is zero, or
//! that of a stub which no call precedes. Either way the code there must never return, which tells
//! it from a frame whose tables are wrong or whose stack was overwritten.

use unwind_core::{Answer, Arch, Step};

use crate::infer::correct::claims_no_frame;
use crate::isa::{Position, Reader};
use crate::machine::explorer::{Aim, Event, Explorer};
use crate::machine::value::{Value, number};

const BUDGET: u32 = 512;

/// A stub's tables say that it has no frame, or lead to whoever has resumed the fiber, on another
/// stack. This spares all other frames a look at their code.
#[inline]
pub(crate) fn may_be_said_of_a_stub<A: Arch>(stated: Answer) -> bool {
    match stated {
        Answer::Rule(rule) => claims_no_frame::<A>(&rule),
        answer => matches!(answer, Answer::Caller(_) | Answer::Failed(_)),
    }
}

/// Whether no path from the frame's address returns, or leaves the function in another way.
#[inline(never)]
pub(crate) fn never_returns<A: Arch>(
    explorer: &mut Explorer,
    reader: &Reader<'_>,
    step: &Step<'_, A>,
    start: Position,
) -> bool {
    let end = step.code().function_at(step.lookup_address()).map(|function| function.end);
    if end == Some(start.address) {
        return true;
    }
    explorer.budget = BUDGET;
    explorer.start::<A>(reader.abi(), start, Aim::Return);
    while let Some(event) = explorer.next(reader, step) {
        let path = &explorer.path;
        match event {
            Event::Call if end == Some(path.at.address) => {}
            Event::Call => explorer.run_past_call::<A>(reader),
            // These have run on into the next function.
            _ if path.is_doubtful || path.state.get(number(A::PC)) == Value::Dead => {}
            _ => return false,
        }
    }
    explorer.budget > 0
}
