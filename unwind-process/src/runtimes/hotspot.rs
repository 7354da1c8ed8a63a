//! The frames of HotSpot's interpreter, from its `frame_x86.hpp`.
//!
//! ```text
//! |  arguments       | <- the caller's SP
//! |  other locals    |
//! |  return address  |
//! |  caller's rbp    | <- rbp
//! |  caller's SP     |
//! ```
//!
//! The locals lie above the frame record. So the record alone gives too low an SP, and a compiled
//! caller, which has no frame pointer, would be lost.

use unwind_core::{Answer, Arch, Caller, Cause, Method, Step, Unwinder};

/// `jmp *(%r10,%rbx,8)`, with which each bytecode's code ends. The frame is whole there.
pub(super) const DISPATCH: &[u8] = &[0x41, 0xff, 0x24, 0xda];

/// A method has at most 65,535 locals, and an adapter adds a few words.
const MOST_LOCALS_BYTES: u64 = 1 << 20;

pub(super) struct InterpreterFrame;

impl<A: Arch> Unwinder<A> for InterpreterFrame {
    type Scratch = ();

    fn step(&self, step: &mut Step<'_, A>, _: &mut ()) -> Answer {
        caller(step).into()
    }
}

fn caller<A: Arch>(step: &mut Step<'_, A>) -> Result<Answer, Cause> {
    let record = step.register(A::FP)?;
    let word_at = |offset: i64| step.read_word(record.wrapping_add_signed(offset));
    if record <= step.register(A::SP).unwrap_or(0) {
        return Ok(Answer::NotMine);
    }
    let (sp, frame_pointer, return_address) = (word_at(-8)?, word_at(0)?, word_at(8)?);
    if !(16..MOST_LOCALS_BYTES).contains(&sp.wrapping_sub(record)) {
        return Ok(Answer::NotMine);
    }
    step.restore(A::FP, frame_pointer);
    Ok(Answer::Caller(Caller::new(Method::CodeAnalysis, return_address, sp)))
}
