//! The current thread's stack as a walk's memory.

use std::cell::Cell;
use std::fmt;
use std::marker::PhantomData;
use std::ops::Range;

use stack_bounds::RED_ZONE;
use unwind_core::{Memory, Registers, StackSlice};

use super::checked::{self, PAGE};
use super::{StartingSp, own_stack};
use crate::arch::{self, Native};
use crate::pool::Lease;
use crate::sys::Identity;

/// The current thread's memory, for a [`Walk`](unwind_core::Walk) of your own. No address makes it
/// fault.
///
/// A read within the thread's own stack is a bounds check and a load. Any other address, on a
/// fiber or an alternate stack for instance, is copied by the kernel and kept for the next read,
/// so make a new `LiveStack` for each walk.
///
/// **A signal handler may make and use one.**
pub struct LiveStack<'a> {
    own: OwnStack,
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
    /// A reader for a walk from `registers`, which copies other stacks through `buffer`. At most
    /// 4 KiB of it are used; with none, each read of another stack is a system call.
    pub fn new(registers: &Registers<Native>, buffer: &'a mut [u8]) -> Self {
        Self::over(current_stack(registers), buffer)
    }

    #[inline]
    pub(crate) fn over(readable: Range<usize>, buffer: &'a mut [u8]) -> Self {
        let words_end = readable.end.saturating_sub(7);
        Self {
            own: OwnStack {
                start: readable.start,
                top: readable.end,
                words_end,
                not_send: PhantomData,
            },
            elsewhere: Cell::new(Some(Chunk { start: 0, length: 0, buffer })),
        }
    }

    #[cold]
    #[inline(never)]
    fn read_elsewhere<const N: usize>(&self, address: u64) -> Option<[u8; N]> {
        let address = usize::try_from(address).ok()?;
        let mut chunk = self.elsewhere.take();
        let kept = chunk.as_mut().and_then(|chunk| chunk.read(address));
        self.elsewhere.set(chunk);
        kept.or_else(|| {
            let mut bytes = [0; N];
            (checked::read(address, &mut bytes) == N).then_some(bytes)
        })
    }
}

impl Chunk<'_> {
    fn read<const N: usize>(&mut self, address: usize) -> Option<[u8; N]> {
        if address.wrapping_sub(self.start) >= self.length {
            // An aligned power of two never straddles pages.
            let size = 1 << self.buffer.len().min(PAGE).checked_ilog2()?;
            self.start = address & !(size - 1);
            self.length = checked::read(self.start, self.buffer.get_mut(..size)?);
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
        (start..=top).contains(&sp).then_some(start..top)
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
        self.own.stack_at(sp)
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

fn current_stack(registers: &Registers<Native>) -> Range<usize> {
    let thread = Identity::current();
    let registered = Lease::claim(thread).ok().and_then(|lease| lease.world().stack_of(thread));
    own_stack(
        thread,
        registered,
        StartingSp::Claimed(registers.sp() as usize),
        (&raw const thread).addr(),
    )
}

/// Copies the stack that `registers` point into, to unwind it later with
/// [`address_space`](crate::address_space).
///
/// The copy begins at SP less the red zone, and ends at the stack's top, at unreadable memory or
/// where `buffer` does.
///
/// **A signal handler may call this.**
pub fn copy_stack<'a>(registers: &Registers<Native>, buffer: &'a mut [u8]) -> StackCopy<'a> {
    let own = current_stack(registers);
    let sp = registers.sp() as usize;
    let mut start = sp.saturating_sub(RED_ZONE);
    let top = own.contains(&sp).then_some(own.end);
    let room = top.map_or(buffer.len(), |top| buffer.len().min(top - start));
    let mut length = 0;
    if own.contains(&start) {
        for (word, address) in buffer.chunks_exact_mut(4).zip((start..own.end - 3).step_by(4)) {
            // SAFETY: the word lies in the readable part of this thread's stack.
            word.copy_from_slice(&unsafe { arch::load_u32(address) }.to_le_bytes());
            length += 4;
        }
    } else if let Some(buffer) = buffer.get_mut(..room) {
        length = checked::read(start, buffer);
        if length == 0 {
            // The red zone of a full stack is its guard page.
            start = sp;
            length = checked::read(start, buffer);
        }
    }
    StackCopy { start, top, bytes: buffer.get(..length).unwrap_or_default() }
}

/// What [`copy_stack`] copied.
#[derive(Clone, Copy, Debug)]
pub struct StackCopy<'a> {
    start: usize,
    top: Option<usize>,
    bytes: &'a [u8],
}

impl<'a> StackCopy<'a> {
    /// The address that the first byte had.
    pub fn start(&self) -> u64 {
        self.start as u64
    }

    /// The part of the buffer that was filled.
    pub fn bytes(&self) -> &'a [u8] {
        self.bytes
    }

    /// The copy as a walk's memory.
    pub fn memory(&self) -> StackSlice<'a> {
        let memory = StackSlice::new(self.start(), self.bytes);
        self.top.map_or(memory, |top| memory.with_top(top as u64))
    }
}
