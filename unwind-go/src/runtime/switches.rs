//! The caller of a function that has left its caller's stack.

use core::ops::Range;

use unwind_code::straight_line;
use unwind_core::{Answer, Arch, Caller, Cause, FrameKind, Method, Register, Step};

use super::role::Switch;
use super::thread::{Goroutine, Thread, goroutine_register};

/// On AArch64 a function that calls `morestack` has no frame yet, and keeps its link register here.
pub(crate) const STASHED_LINK: Register = Register::new(3);

/// How soon after its call `asmcgocall` loads the goroutine again.
const RELOAD_BYTES: usize = 48;

/// The answer for a frame that comes after an instruction that overwrites SP. `size` is what the
/// table says of the frame, which is the one that the function has left behind.
pub(crate) fn caller_after_switch<A: Arch>(
    step: &mut Step<'_, A>,
    switch: Switch,
    function: Range<u64>,
    size: i32,
) -> Answer {
    let answer = match switch {
        Switch::ToScheduler => return Answer::Root,
        Switch::Away => Answer::NotMine,
        Switch::MoreStack => goroutine_that_grows(step).into(),
        // Such a function may never return, and then its code runs on into anything.
        Switch::Unknown => match straight_line::caller(step, function) {
            rule @ Answer::Rule(_) => rule.guessed(),
            answer => answer,
        },
        _ => match straight_line::caller(step, function) {
            Answer::NotMine => by_frame_left_behind(step, switch, size).into(),
            answer => answer,
        },
    };
    match answer {
        Answer::NotMine | Answer::Failed(_) => Answer::Failed(Cause::OtherStack),
        answer => answer,
    }
}

fn by_frame_left_behind<A: Arch>(
    step: &mut Step<'_, A>,
    switch: Switch,
    size: i32,
) -> Result<Answer, Cause> {
    let (goroutine, sp) = match switch {
        Switch::Callback => (None, frame_of_callback(step, size)?),
        Switch::ToC if step.kind() == FrameKind::Return => frame_that_called_c(step)?,
        Switch::ToC | Switch::SystemStack => {
            let goroutine = Thread::of(step)?.present.ok_or(Cause::OtherStack)?;
            (Some(goroutine), goroutine.saved_sp(step)?)
        }
        _ => return Ok(Answer::NotMine),
    };
    if let Some(Goroutine(address)) = goroutine {
        step.restore(goroutine_register::<A>(), address);
    }
    let top = sp.wrapping_add_signed(size.into());
    let (slot, caller_sp) =
        if A::CALL_PUSHES_RETURN_ADDRESS { (top, top.wrapping_add(8)) } else { (sp, top) };
    Ok(Answer::Caller(Caller::new(Method::Go, step.read_word(slot)?, caller_sp).on_another_stack()))
}

/// `cgocallback` leaves the frame pointer at its frame on the system stack. The thread's record
/// knows only the innermost callback, which is the one at hand if no callee has saved that pointer.
fn frame_of_callback<A: Arch>(step: &Step<'_, A>, size: i32) -> Result<u64, Cause> {
    let above_sp = if A::CALL_PUSHES_RETURN_ADDRESS { i64::from(size) - 8 } else { -8 };
    match step.register(A::FP) {
        Ok(record) => Ok(record.wrapping_add_signed(-above_sp)),
        Err(_) => Thread::of(step)?.system.saved_sp(step),
    }
}

/// A callback may move the goroutine's stack. So `asmcgocall` keeps the goroutine, and how far its
/// frame is from the top of that stack.
fn frame_that_called_c<A: Arch>(step: &Step<'_, A>) -> Result<(Option<Goroutine>, u64), Cause> {
    let (goroutine, depth) = if A::CALL_PUSHES_RETURN_ADDRESS {
        let after_call = step.frame_code().map_or(&[][..], |code| code.bytes_from(step.address()));
        // Releases differ in the slot: `mov N(%rsp), %rdi`.
        let slot = after_call.windows(5).take(RELOAD_BYTES).find_map(|bytes| match *bytes {
            [0x48, 0x8b, 0x7c, 0x24, slot @ 8..=0x7f] => Some(u64::from(slot)),
            _ => None,
        });
        slot.map(|slot| (slot, slot - 8)).ok_or(Cause::OtherStack)?
    } else {
        (0, 8)
    };
    let slot = |offset| step.read_word(step.register(A::SP)?.wrapping_add(offset));
    let goroutine = Goroutine(slot(goroutine)?);
    let stack = goroutine.stack(step)?;
    let sp = stack.end.checked_sub(slot(depth)?).filter(|sp| stack.contains(sp));
    Ok((Some(goroutine), sp.ok_or(Cause::OtherStack)?))
}

fn goroutine_that_grows<A: Arch>(step: &mut Step<'_, A>) -> Result<Answer, Cause> {
    let goroutine = Thread::of(step)?.present.ok_or(Cause::OtherStack)?;
    step.restore(goroutine_register::<A>(), goroutine.0);
    if let Some(link) = A::LR.and_then(|_| goroutine.saved_link(step)) {
        step.restore(STASHED_LINK, link);
    }
    let caller = Caller::new(Method::Go, goroutine.saved_pc(step)?, goroutine.saved_sp(step)?);
    Ok(Answer::Caller(caller.on_another_stack()))
}
