//! The current thread's stack as a walk's memory.

use std::cell::Cell;
use std::fmt;
use std::marker::PhantomData;
use std::ops::Range;

use unwind_core::{Cause, Memory, Stop};

use crate::arch;
use crate::os::memory::{self, PAGE};
use crate::os::own_stack;
use crate::os::thread::Identity;

/// The current thread's memory, for a [`Walk`](unwind_core::Walk) of your own. No address makes it
/// fault.
///
/// A read within the thread's own stack, above the function that made the `LiveStack`, is a bounds
/// check and a load. Any other address, on a fiber or an alternate stack for instance, is copied by
/// the kernel and kept for the next read. So make a new one for each walk, where that walk is run.
///
/// **A signal handler may make and use one.**
pub struct LiveStack<'a> {
    own: OwnStack,
    thread: Identity,
    elsewhere: Cell<Option<Chunk<'a>>>,
}

/// The readable part of the current thread's stack.
#[derive(Clone, Copy)]
struct OwnStack {
    start: usize,
    top: usize,
    /// The first address that lacks eight readable bytes.
    words_end: usize,
    /// The stack lives as long as its thread, so the reader stays on that thread.
    not_send: PhantomData<*const ()>,
}

impl OwnStack {
    #[inline(always)]
    fn readable(&self, address: u64) -> Option<usize> {
        (self.start as u64..self.words_end as u64).contains(&address).then_some(address as usize)
    }
}

/// The last piece of memory that was copied.
struct Chunk<'a> {
    start: usize,
    length: usize,
    buffer: &'a mut [u8],
}

impl<'a> LiveStack<'a> {
    /// `readable` must be the part of this thread's stack from its real SP up, or be empty.
    #[inline]
    pub(super) fn over(readable: Range<usize>, thread: Identity, buffer: &'a mut [u8]) -> Self {
        let words_end = readable.end.saturating_sub(7);
        Self {
            own: OwnStack {
                start: readable.start,
                top: readable.end,
                words_end,
                not_send: PhantomData,
            },
            thread,
            elsewhere: Cell::new(Some(Chunk { start: 0, length: 0, buffer })),
        }
    }

    /// The stop to report for a walk of such a stack. Nothing was copied, so a copy that has ended
    /// means that the top which was guessed for a foreign stack is too high.
    #[inline(always)]
    pub(super) fn correct_stop(stop: Stop) -> Stop {
        match stop {
            Stop::Short(Cause::StackCopyEnded) => Stop::Short(Cause::UnreadableMemory),
            stop => stop,
        }
    }

    #[cold]
    #[inline(never)]
    fn read_elsewhere<const N: usize>(&self, address: u64) -> Option<[u8; N]> {
        let address = usize::try_from(address).ok()?;
        let mut chunk = self.elsewhere.take();
        let kept = chunk.as_mut().and_then(|chunk| chunk.read(address));
        self.elsewhere.set(chunk);
        kept.or_else(|| memory::read_array(address))
    }
}

impl Chunk<'_> {
    fn read<const N: usize>(&mut self, address: usize) -> Option<[u8; N]> {
        if address.wrapping_sub(self.start) >= self.length {
            // An aligned power of two never straddles pages.
            let size = 1 << self.buffer.len().min(PAGE).checked_ilog2()?;
            self.start = address & !(size - 1);
            self.length = memory::read(self.start, self.buffer.get_mut(..size)?);
        }
        self.buffer.get(address - self.start..self.length)?.first_chunk().copied()
    }
}

impl Memory for OwnStack {
    #[inline(always)]
    fn read_u32(&self, address: u64) -> Option<u32> {
        // SAFETY: the address lies in the readable part of this thread's stack.
        self.readable(address).map(|address| unsafe { arch::load_u32(address) })
    }

    #[inline(always)]
    fn read_u64(&self, address: u64) -> Option<u64> {
        // SAFETY: the address lies in the readable part of this thread's stack.
        self.readable(address).map(|address| unsafe { arch::load_u64(address) })
    }

    #[inline]
    fn stack_at(&self, sp: u64) -> Option<Range<u64>> {
        let (start, top) = (self.start as u64, self.top as u64);
        (start..top).contains(&sp).then_some(start..top)
    }
}

impl Memory for LiveStack<'_> {
    #[inline(always)]
    fn read_u32(&self, address: u64) -> Option<u32> {
        self.own.read_u32(address).or_else(|| self.read_elsewhere(address).map(u32::from_le_bytes))
    }

    #[inline(always)]
    fn read_u64(&self, address: u64) -> Option<u64> {
        self.own.read_u64(address).or_else(|| self.read_elsewhere(address).map(u64::from_le_bytes))
    }

    #[inline]
    fn stack_at(&self, sp: u64) -> Option<Range<u64>> {
        match self.own.stack_at(sp) {
            None => Some(sp..own_stack::anchor_above(sp.try_into().ok()?, self.thread)? as u64),
            own => own,
        }
    }

    #[inline(always)]
    fn quick_part(&self) -> impl Memory {
        self.own
    }
}

impl fmt::Debug for LiveStack<'_> {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "LiveStack({:#x}..{:#x})", self.own.start, self.own.top)
    }
}
