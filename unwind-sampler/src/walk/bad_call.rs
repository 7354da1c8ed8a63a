//! The caller of a frame at an address with no memory, as after a call through a null pointer.

use unwind_core::{Answer, Arch, Caller, Cause, Method, Step};

use crate::arch::Native;

/// No instruction has run since the call, so all is as the call left it. The walk believes the
/// result only if a call precedes it, since a jump or a return could also have led here.
#[cold]
pub(super) fn caller(step: &mut Step<'_, Native>) -> Result<Answer, Cause> {
    step.note(format_args!("nothing is mapped here, so the function was only just called"));
    let sp = step.register(Native::SP)?;
    let (return_address, caller_sp) = if Native::CALL_PUSHES_RETURN_ADDRESS {
        (step.read_word(sp)?, sp.wrapping_add(Native::WORD))
    } else {
        (step.register(Native::LR.ok_or(Cause::UnknownRegister)?)?, sp)
    };
    Native::CALLEE_SAVED.iter().for_each(|&register| step.keep(register));
    Ok(Answer::Caller(Caller::new(Method::CodeAnalysis, return_address, caller_sp)))
}
