//! The cache's notes on a rule, as bits that it keeps in the rule. They say how the warm loop may treat it.

use crate::{Arch, Architecture, Location, Rule};

// Each of these three marks a rule that needs only SP and the frame pointers, and whose slots lie
// below the caller's SP. That of `FROM_SP` is exact, and its slots lie at or above the present SP.
pub(crate) const FROM_SP: u8 = 1;
pub(crate) const FROM_FP: u8 = 1 << 1;
pub(crate) const FROM_THUMB_FP: u8 = 1 << 2;
/// The rule is that of a standard frame record, so its offsets need not be loaded.
pub(crate) const RECORD: u8 = 1 << 3;
/// The entry stands for [`Answer::Root`](crate::Answer::Root).
pub(crate) const ROOT: u8 = 1 << 4;
/// The caller that the rule finds must follow a call.
pub(crate) const NEEDS_CALL: u8 = 1 << 5;
/// The entry's own address has passed the test for a preceding call.
pub(crate) const FOLLOWS_CALL: u8 = 1 << 6;
/// `FROM_SP` without `NEEDS_CALL`, as most rules from tables are.
pub(crate) const PLAIN: u8 = 1 << 7;

#[inline]
pub(crate) fn of<A: Arch>(rule: &Rule) -> u8 {
    let needs_call = if rule.method().needs_call() { NEEDS_CALL } else { 0 };
    let is_simple = |location| matches!(location, Location::Saved(..0) | Location::Unchanged);
    if !matches!(rule.return_address(), Location::Saved(offset @ ..0) if offset == return_offset::<A>(rule))
        || !is_simple(rule.frame_pointer())
        || !is_simple(rule.thumb_frame_pointer())
    {
        return needs_call;
    }
    let word = A::WORD as i32;
    let offsets = (rule.sp_offset, rule.ra_offset, rule.fp_offset(), rule.thumb_fp_offset);
    let holds_its_slots = i64::from(rule.sp_offset) + i64::from(lowest_offset(rule)) >= 0;
    needs_call
        | match rule.caller_sp().0 {
            base if base == A::SP && rule.is_sp_exact() && holds_its_slots => {
                if needs_call == 0 {
                    FROM_SP | PLAIN
                } else {
                    FROM_SP
                }
            }
            base if base == A::FP && offsets == (2 * word, -word, -2 * word, 0) => FROM_FP | RECORD,
            base if base == A::FP => FROM_FP,
            base if Some(base) == A::THUMB_FP => FROM_THUMB_FP,
            _ => 0,
        }
}

/// Where a simple rule has its return address. On x86-64 the call put it there.
#[inline(always)]
pub(crate) fn return_offset<A: Arch>(rule: &Rule) -> i32 {
    if A::ID == Architecture::X86_64 { -8 } else { rule.ra_offset }
}

/// Where the lowest of a simple rule's slots is.
#[inline(always)]
pub(crate) fn lowest_offset(rule: &Rule) -> i32 {
    rule.ra_offset.min(rule.fp_offset()).min(rule.thumb_fp_offset.into())
}
