//! EXC_RETURN, and the frame that it describes.
//!
//! ```text
//! |  padding, if bit 9 of xPSR is set |
//! |  s0-s15, FPSCR and a gap          |  if the FPU was in use
//! |  r0-r3, r12, lr, pc, xPSR         |
//! |  a signature, a gap, and r4-r11   |  in some Secure frames of Armv8-M
//! +-----------------------------------+ <- SP, or the process stack pointer
//! ```

use core::ops::Range;

use unwind_core::{Arch, Arm, Caller, Cause, Register, Step};

/// No code can lie here.
pub(crate) const ADDRESSES: Range<u64> = 0xff00_0000..1 << 32;
/// The link register at reset. Systems give it to a task's first function too.
pub(crate) const AT_RESET: u64 = 0xffff_ffff;

/// Before Armv8-M, this bit and the last two are always set.
const HANDLER_IS_SECURE: u64 = 1;
const USED_PROCESS_STACK: u64 = 1 << 2;
const LACKS_FPU_REGISTERS: u64 = 1 << 4;
const LACKS_CALLEE_SAVED: u64 = 1 << 5;
const WAS_SECURE: u64 = 1 << 6;

const IS_PADDED: u64 = 1 << 9;

/// The interrupted frame, for a `step` whose address is an EXC_RETURN.
pub(crate) fn interrupted(
    step: &mut Step<'_, Arm>,
    process_stack: Option<u64>,
) -> Result<Caller, Cause> {
    // The walk has taken the lowest bit for a Thumb bit.
    let code = step.address() | u64::from(step.thumb() != Some(false));
    let has = |bit: u64| code & bit != 0;
    if has(HANDLER_IS_SECURE) != has(WAS_SECURE) {
        return Err(Cause::OtherStack);
    }
    // Reading SP also keeps the answer out of the cache.
    let main_stack = step.register(Arm::SP);
    let mut frame =
        if has(USED_PROCESS_STACK) { process_stack.ok_or(Cause::OtherStack) } else { main_stack }?;
    if has(LACKS_CALLEE_SAVED) {
        (4..12).for_each(|number| step.keep(Register::new(number)));
    } else {
        restore(step, frame.wrapping_add(8), 4..12)?;
        frame = frame.wrapping_add(40);
    }
    restore(step, frame, [0, 1, 2, 3, 12, 14])?;
    let (pc, status) =
        (step.read_word(frame.wrapping_add(24))?, step.read_word(frame.wrapping_add(28))?);
    let size = if has(LACKS_FPU_REGISTERS) { 32 } else { 104 }
        + if status & IS_PADDED == 0 { 0 } else { 4 };
    Ok(Caller::interrupted(pc, frame.wrapping_add(size)).with_thumb(true))
}

fn restore(
    step: &mut Step<'_, Arm>,
    start: u64,
    numbers: impl IntoIterator<Item = u16>,
) -> Result<(), Cause> {
    for (index, number) in (0..).zip(numbers) {
        step.restore(Register::new(number), step.read_word(start.wrapping_add(4 * index))?);
    }
    Ok(())
}
