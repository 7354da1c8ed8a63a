//! Copies of the code around a walk's frames, which could be unloaded or rewritten while it is read.

use std::cell::Cell;
use std::slice;

use unwind_core::Code;

use crate::os::{Pages, memory};

/// A copy covers the block that holds the address, and a margin on each side.
const BLOCK_BYTES: u64 = 4096;
const MARGIN_BYTES: u64 = 2048;
const COPY_BYTES: usize = (BLOCK_BYTES + 2 * MARGIN_BYTES) as usize;
/// A walk that needs more goes on without the code's bytes.
const MAX_COPIES: usize = 32;

pub(super) struct CodeCopies {
    room: Pages,
    /// For each copy, the addresses that it was meant to cover, and how many bytes it got.
    made: [Cell<(u64, u64, usize)>; MAX_COPIES],
    count: Cell<usize>,
}

impl CodeCopies {
    pub(super) fn new() -> Self {
        Self {
            room: Pages::new(MAX_COPIES * COPY_BYTES),
            made: Default::default(),
            count: 0.into(),
        }
    }

    #[inline]
    pub(super) fn clear(&mut self) {
        self.count.set(0);
    }

    /// The same code, with the bytes around `address`.
    #[inline(never)]
    pub(super) fn with_bytes<'a>(&'a self, code: Code<'a>, address: u64) -> Code<'a> {
        let segment = code.range();
        let block = address & !(BLOCK_BYTES - 1);
        let start = block.saturating_sub(MARGIN_BYTES).max(segment.start);
        let end = block.saturating_add(BLOCK_BYTES + MARGIN_BYTES).min(segment.end);
        code.with_bytes_at(start, self.bytes(start, end).unwrap_or_default())
    }

    fn bytes(&self, start: u64, end: u64) -> Option<&[u8]> {
        let count = self.count.get();
        let is_wanted =
            |made: &Cell<(u64, u64, usize)>| (made.get().0, made.get().1) == (start, end);
        let index = self.made.iter().take(count).position(is_wanted).unwrap_or(count);
        let (made, room) = (self.made.get(index)?, self.room.as_ptr());
        let place =
            (!room.is_empty()).then(|| room.cast::<u8>().wrapping_add(index * COPY_BYTES))?;
        if index == count {
            // SAFETY: the place lies in the room. None at or past `count` has been lent out since
            // `clear`, which ended all earlier loans by borrowing exclusively.
            let buffer = unsafe { slice::from_raw_parts_mut(place, COPY_BYTES) };
            let buffer = buffer.get_mut(..end.checked_sub(start)? as usize)?;
            made.set((start, end, memory::read(start as usize, buffer)));
            self.count.set(count + 1);
        }
        // SAFETY: the place lies in the room, and is not written again before `clear`.
        Some(unsafe { slice::from_raw_parts(place, made.get().2) })
    }
}
