//! A cached rule's plan: bits that say how the fast walk may treat it.
//!
//! A rule is *simple* if it needs no register but SP and the frame pointers, and its slots lie below
//! the caller's SP. Only the frame pointer's may lie above, where Windows callers leave room for it.
//! The fast walk follows only simple rules. Whatever can be checked of a rule without a sample is
//! checked here, once, when it enters the cache.

use crate::{Arch, Location, Rule};

/// A simple rule that counts from SP, is exact, and has all its slots at or above the present SP.
pub(crate) const FROM_SP: u8 = 1;
/// A simple rule that counts from the frame pointer.
pub(crate) const FROM_FP: u8 = 1 << 1;
/// A simple rule that counts from the Thumb frame pointer.
pub(crate) const FROM_THUMB_FP: u8 = 1 << 2;
/// The rule is that of a standard frame record, so its offsets need not be loaded.
pub(crate) const RECORD: u8 = 1 << 3;
/// The entry stands for [`Answer::Root`](crate::Answer::Root).
pub(crate) const ROOT: u8 = 1 << 4;
/// The caller that the rule finds must follow a call.
pub(crate) const NEEDS_CALL: u8 = 1 << 5;
/// The entry's own address has passed the test for a preceding call.
pub(crate) const FOLLOWS_CALL: u8 = 1 << 6;
/// `FROM_SP` without `NEEDS_CALL` and with no guess, as most rules from tables are.
pub(crate) const PLAIN: u8 = 1 << 7;

#[inline]
pub(crate) fn of<A: Arch>(rule: &Rule) -> u8 {
    let needs_call = if rule.method().needs_call() { NEEDS_CALL } else { 0 };
    let Some(slots @ [return_address, fp, thumb_fp]) = simple_slots::<A>(rule) else {
        return needs_call;
    };
    let (word, (base, offset)) = (A::WORD as i32, rule.caller_sp());
    let is_above_sp = i64::from(offset) + i64::from(return_address.min(fp).min(thumb_fp)) >= 0;
    let way = match base {
        _ if base == A::SP && rule.is_sp_exact() && is_above_sp => {
            FROM_SP | if needs_call == 0 && !rule.is_guessed() { PLAIN } else { 0 }
        }
        _ if base == A::FP && (offset, slots) == (2 * word, [-word, -2 * word, 0]) => {
            FROM_FP | RECORD
        }
        _ if base == A::FP => FROM_FP,
        _ if Some(base) == A::THUMB_FP => FROM_THUMB_FP,
        _ => 0,
    };
    way | needs_call
}

/// The offsets of the return address and the two frame pointers, if a simple rule can have them.
/// A frame pointer that is unchanged has 0.
#[inline]
fn simple_slots<A: Arch>(rule: &Rule) -> Option<[i32; 3]> {
    let slot = |location| match location {
        Location::Saved(offset @ ..0) => Some(offset),
        Location::Unchanged => Some(0),
        _ => None,
    };
    let return_address = slot(rule.return_address()).filter(|&offset| {
        offset != 0 && fixed_return_address_offset::<A>().is_none_or(|fixed| fixed == offset)
    })?;
    let frame_pointer = match rule.frame_pointer() {
        Location::Saved(above @ 1..) => above,
        location => slot(location)?,
    };
    Some([return_address, frame_pointer, slot(rule.thumb_frame_pointer())?])
}

/// Where a call pushes the return address, a simple rule must have it there. That saves the fast
/// walk a load.
#[inline(always)]
pub(crate) fn fixed_return_address_offset<A: Arch>() -> Option<i32> {
    A::CALL_PUSHES_RETURN_ADDRESS.then_some(-(A::WORD as i32))
}
