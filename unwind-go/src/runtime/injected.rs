//! The calls that a signal handler fakes, to preempt a goroutine or to make it panic.

use unwind_core::{Arch, Caller, Cause, Register, Rule, Step};

use super::thread::goroutine_register;

/// On AArch64 the handler makes room for the interrupted code's link register.
const LINK_ROOM: i32 = 16;
/// The last instruction of `asyncPreempt` there has popped that too, and jumps to this register.
const RESUME_ADDRESS: Register = Register::new(27);

/// The frame that was interrupted for a function whose frame has this size and rule.
pub(crate) fn interrupted_caller<A: Arch>(
    step: &mut Step<'_, A>,
    size: i32,
    rule: &Rule,
) -> Result<Caller, Cause> {
    step.keep(goroutine_register::<A>());
    if let (Some(link), true) = (A::LR, size == -LINK_ROOM) {
        let (pc, sp) = (step.register(RESUME_ADDRESS)?, step.register(A::SP)?);
        step.restore(link, step.register(link)?);
        return Ok(Caller::interrupted(pc, sp));
    }
    let (pc, sp) = (step.apply(rule)?.address(), step.caller_sp(rule)?);
    let Some(link) = A::LR else { return Ok(Caller::interrupted(pc, sp)) };
    step.restore(link, step.read_word(sp)?);
    Ok(Caller::interrupted(pc, sp.wrapping_add_signed(LINK_ROOM.into())))
}
