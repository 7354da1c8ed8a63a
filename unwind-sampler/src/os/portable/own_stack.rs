//! The part of the current thread's stack that may be read directly.

use std::ops::Range;

use stack_bounds::{RED_ZONE, StackBounds};

use super::not_needed::ThreadNotes;
use crate::os::memory::PAGE;
use crate::os::thread::{self, Identity};

pub(crate) fn set_up() {}

/// The top of the stack that `sp` is in, if that is the thread's own.
#[inline]
pub(crate) fn anchor_above(sp: usize, _: Identity) -> Option<usize> {
    Some(thread::own_stack()).filter(|stack| stack.contains(&sp)).map(|stack| stack.end)
}

/// From a stack pointer that the thread really has up to the top, which is all past the guard pages.
#[inline]
pub(crate) fn readable_from(
    real_sp: usize,
    thread: Identity,
    _: ThreadNotes,
    _: impl FnOnce() -> Option<StackBounds>,
) -> Range<usize> {
    let start = real_sp.saturating_sub(RED_ZONE).max(real_sp & !(PAGE - 1));
    anchor_above(real_sp, thread).map_or(0..0, |top| start..top)
}
