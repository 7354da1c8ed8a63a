//! LuaJIT's traces, from its `vm_x64.dasc`.
//!
//! A trace never returns. It runs in the interpreter's frame, below which it keeps two registers and
//! perhaps spilled values. It leaves by a jump into the interpreter, whose tables know of neither.

use unwind_core::{
    Answer, Arch, Caller, Cause, CodeKind, Location, Method, Register, Rule, Step, Unwinder,
};

/// `lj_vm_exit_handler` pushes r13 to r8, rdi, rsi and rbp, and points rbp above the exit's number.
pub(super) const EXIT_HANDLER: &[u8] = &[
    0x41, 0x55, 0x41, 0x54, 0x41, 0x53, 0x41, 0x52, 0x41, 0x51, 0x41, 0x50, 0x57, 0x56, 0x55, 0x48,
    0x8d, 0x6c, 0x24, 0x58,
];

/// `lj_vm_exit_interp` pops the two registers. A trace has dropped its spills when it jumps there.
pub(super) const BACK_TO_INTERPRETER: &[u8] =
    &[0x48, 0x8d, 0x4c, 0x24, 0x10, 0x4c, 0x8b, 0x69, 0xf8, 0x4c, 0x8b, 0x21, 0x48, 0x89, 0xcc];

/// The two registers, and the interpreter's frame.
const FRAME_BYTES: i32 = 16 + 80;
/// An exit pushes its number as two words.
const EXIT_NUMBER_BYTES: u64 = 16;
/// A trace has at most 256 slots of four bytes for spills.
const MOST_SPILL_BYTES: u64 = 1024;
/// How far below the caller's SP the frame keeps rbp, rbx, r15 and r14.
const SAVED: [(Register, u64); 4] = [
    (Register::new(6), 16),
    (Register::new(3), 24),
    (Register::new(15), 32),
    (Register::new(14), 40),
];
/// The same for its link to the interpreter's previous frame, which is null or further up.
const PREVIOUS_FRAME: u64 = 48;

/// For the first instruction of [`BACK_TO_INTERPRETER`].
pub(super) struct TraceEnd;

impl<A: Arch> Unwinder<A> for TraceEnd {
    type Scratch = ();

    fn step(&self, _: &mut Step<'_, A>, _: &mut ()) -> Answer {
        let rule = Rule::new(Method::CodeAnalysis, A::SP, FRAME_BYTES, Location::Saved(-8));
        Answer::Rule(rule.with_frame_pointer(Location::Saved(-16)))
    }
}

/// For the first instruction of the [`EXIT_HANDLER`]. That reloads SP from the heap, so the room
/// that the spills take is found by looking for the frame, and the caller is a guess.
pub(super) struct TraceExit;

impl<A: Arch> Unwinder<A> for TraceExit {
    type Scratch = ();

    fn step(&self, step: &mut Step<'_, A>, _: &mut ()) -> Answer {
        caller(step).into()
    }
}

fn caller<A: Arch>(step: &mut Step<'_, A>) -> Result<Answer, Cause> {
    let lowest = step.register(A::SP)?.wrapping_add(EXIT_NUMBER_BYTES + FRAME_BYTES as u64);
    for sp in (0..=MOST_SPILL_BYTES).step_by(16).map(|spills| lowest.wrapping_add(spills)) {
        let below = |distance: u64| step.read_word(sp.wrapping_sub(distance));
        let (return_address, previous) = (below(8)?, below(PREVIOUS_FRAME)?);
        let is_linked = previous == 0 || previous.wrapping_sub(sp) < 1 << 32;
        let code = step.code().code_at(return_address);
        let caller = Caller::new(Method::CodeAnalysis, return_address, sp);
        if is_linked
            && code.is_some_and(|it| it.kind() == CodeKind::Module)
            && step.is_plausible(&caller)
        {
            for (register, distance) in SAVED {
                step.restore(register, step.read_word(sp.wrapping_sub(distance))?);
            }
            return Ok(Answer::Caller(caller.guessed()));
        }
    }
    Err(Cause::ImplausibleCaller)
}
