//! `runtime.clone`, in which one thread becomes two.

use core::ops::Range;

use unwind_code::straight_line;
use unwind_core::{Answer, Arch, Cause, Register, Step};

/// rax and x0 have the same number.
const RESULT: Register = Register::new(0);

/// The parent has a caller. The child has none, and its way never returns.
pub(crate) fn caller_of_clone<A: Arch>(step: &mut Step<'_, A>, function: Range<u64>) -> Answer {
    let so_far = step.frame_code().and_then(|code| {
        code.bytes_from(function.start).get(..step.address().checked_sub(function.start)? as usize)
    });
    let Some(so_far) = so_far else { return Answer::Failed(Cause::Ambiguous) };
    let system_call: &[u8] =
        if A::CALL_PUSHES_RETURN_ADDRESS { &[0x0f, 5] } else { &[1, 0, 0, 0xd4] };
    let has_cloned = so_far.windows(system_call.len()).any(|bytes| bytes == system_call);
    match straight_line::caller(step, function) {
        Answer::NotMine => Answer::Root,
        // The two share the instructions that test the result.
        _ if has_cloned && step.register(RESULT) == Ok(0) => Answer::Root,
        answer => answer,
    }
}
