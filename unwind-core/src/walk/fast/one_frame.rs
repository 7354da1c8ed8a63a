//! A single step by a cached rule, for the iterator. It leaves the cursor exact after every frame, so
//! that the walk can be asked for registers or a bookmark at any time.

use core::hint::select_unpredictable;

use super::loops::{CarriedRegisters, HIGHEST_SP};
use crate::cache::packed_rule::frame_pointer_offset;
use crate::cache::plan;
use crate::cache::table::EntryRef;
use crate::model::memory::read_word;
use crate::unwinder::context::Context;
use crate::unwinder::cursor::{Cursor, MAX_FRAMES};
use crate::{Arch, Frame, Memory};

/// The entry of the frame `at`, if the walk is an ordinary one that [`next_frame`] may go on with.
#[inline]
pub(in crate::walk) fn entry_for_next_frame<'a, A: Arch>(
    context: &Context<'a>,
    at: &Cursor,
) -> Option<EntryRef<'a>> {
    let options = &context.options;
    let is_ordinary =
        options.observer.is_none() && options.skip == 0 && options.resume_points.is_empty();
    (is_ordinary && at.sp <= HIGHEST_SP).then(|| context.cache.get::<A>(at))?
}

/// Moves `at` to its caller, if the step is a common one, and `entry` to the caller's entry.
#[inline(always)]
pub(in crate::walk) fn next_frame<'a, A: Arch>(
    context: &Context<'a>,
    memory: &impl Memory,
    at: &mut Cursor,
    entry: &mut EntryRef<'a>,
) -> Option<Frame> {
    let (cache, memory, rule) = (&context.cache, &memory.quick_part(), entry.rule());
    let mut now = CarriedRegisters::of(at, at.top, context.strip::<A>(u64::MAX));
    let found = if rule.has(plan::FROM_SP) && at.is_sp_exact {
        now.by_sp::<A>(memory, &rule)?
    } else if rule.has(plan::FROM_FP | plan::FROM_THUMB_FP) {
        now.by_frame_pointer::<A>(memory, &rule)?
    } else {
        return None;
    };
    // An entry vouches that its address is code, and may know that a call precedes it.
    let caller = cache.caller_of::<A>(*entry, found.return_address)?;
    if (rule.has(plan::NEEDS_CALL) && !caller.has(plan::FOLLOWS_CALL)) || at.depth + 1 >= MAX_FRAMES
    {
        return None;
    }
    let offset = frame_pointer_offset(rule.frame_word());
    let saved = read_word::<A>(memory, found.registers.sp.wrapping_add_signed(offset.into()))?;
    let mut frame = Frame::ZEROED;
    now.move_to::<A, _>(&found, rule.frame_word(), &mut frame);
    at.advance_to::<A>(&frame, 1, select_unpredictable(offset != 0, saved, at.fp), now.thumb_fp);
    (at.stalls, *entry) = (0, caller);
    Some(frame)
}
