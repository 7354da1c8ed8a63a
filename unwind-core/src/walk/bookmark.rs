//! A walk's place, kept while its workspace serves other walks.

use crate::unwinder::cursor::Cursor;
use crate::{Arch, Memory, Unwinder, Walk};

/// How far a [`Walk`] has come. It borrows nothing, so another walk can [go on](Walk::after) from
/// there later, in any workspace.
#[derive(Clone, Copy, Debug)]
pub struct Bookmark {
    at: Cursor,
    has_gap: bool,
}

impl<A: Arch, U: Unwinder<A> + ?Sized, M: Memory> Walk<'_, A, U, M> {
    /// The place of the frame that was yielded last. There is none before the first frame, or once
    /// the walk has a [`stop`](Self::stop).
    #[inline]
    pub fn bookmark(&self) -> Option<Bookmark> {
        (self.has_started && self.stop.is_none())
            .then_some(Bookmark { at: self.at, has_gap: self.has_gap })
    }

    /// This new walk, which leaves out the frames up to and including that of the bookmark.
    ///
    /// It must have the same registers and stack as the walk that gave the bookmark. It does not
    /// look at the frames that it leaves out, unless an older one needs a register that they saved.
    #[inline]
    #[must_use]
    pub fn after(mut self, bookmark: Bookmark) -> Self {
        (self.at, self.has_gap, self.has_started) = (bookmark.at, bookmark.has_gap, true);
        self.quick_entry = None;
        self
    }
}
