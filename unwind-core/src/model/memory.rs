//! The only way to read a stack.

use core::ops::Range;

use crate::Arch;

/// How far a stack whose top nobody knows is taken to reach past its readable part.
pub(crate) const ASSUMED_STACK_BYTES: u64 = 8 << 20;

/// Bounded, fallible access to one or more stacks.
///
/// An implementation must not fault or panic, whatever the address. Values are little-endian, and
/// addresses need not be aligned. A slice or an array of memories is a memory that spans them all.
pub trait Memory {
    /// The four bytes at `address`, if they can all be read.
    fn read_u32(&self, address: u64) -> Option<u32>;

    /// The eight bytes at `address`, if they can all be read.
    fn read_u64(&self, address: u64) -> Option<u64>;

    /// The bounds of the stack that `sp` points into, if it is one of this memory's.
    ///
    /// The end is the stack's top, which SP may equal. It lies past the readable bytes if they are
    /// a partial copy; a failed read below it is [`StackCopyEnded`](crate::Cause::StackCopyEnded).
    /// On `None`, the stack may have any depth, but no frame of more than 8 MiB.
    fn stack_at(&self, sp: u64) -> Option<Range<u64>>;

    /// The part of this memory that is quick to read, for the walk's innermost loops.
    ///
    /// If some reads are slow, give a small value that refuses those. The walk then asks `self`.
    #[inline(always)]
    fn quick_part(&self) -> impl Memory
    where
        Self: Sized,
    {
        self
    }
}

#[inline(always)]
pub(crate) fn read_word<A: Arch>(memory: &(impl Memory + ?Sized), address: u64) -> Option<u64> {
    if A::WORD == 4 { memory.read_u32(address).map(u64::from) } else { memory.read_u64(address) }
}

/// A copy of a stack, or of its youngest part.
#[derive(Clone, Copy, Debug)]
pub struct StackSlice<'a> {
    start: u64,
    top: u64,
    bytes: &'a [u8],
}

impl<'a> StackSlice<'a> {
    /// The `bytes` that lay at `start` and above. The stack is taken to go on for at most 8 MiB
    /// past them, unless [`with_top`](Self::with_top) says better.
    #[inline]
    pub const fn new(start: u64, bytes: &'a [u8]) -> Self {
        let top = start.saturating_add(bytes.len() as u64).saturating_add(ASSUMED_STACK_BYTES);
        Self { start, top, bytes }
    }

    /// This copy, of a stack that is known to end at `top`.
    #[inline]
    #[must_use]
    pub const fn with_top(mut self, top: u64) -> Self {
        self.top = top;
        self
    }

    #[inline(always)]
    fn read<const N: usize>(&self, address: u64) -> Option<[u8; N]> {
        let offset = usize::try_from(address.wrapping_sub(self.start)).ok()?;
        // In this form, a loop makes one comparison for each read.
        if offset > self.bytes.len().checked_sub(N)? {
            return None;
        }
        self.bytes.get(offset..offset + N)?.try_into().ok()
    }
}

impl Memory for StackSlice<'_> {
    #[inline(always)]
    fn read_u32(&self, address: u64) -> Option<u32> {
        self.read(address).map(u32::from_le_bytes)
    }

    #[inline(always)]
    fn read_u64(&self, address: u64) -> Option<u64> {
        self.read(address).map(u64::from_le_bytes)
    }

    #[inline]
    fn stack_at(&self, sp: u64) -> Option<Range<u64>> {
        (self.start..=self.top).contains(&sp).then_some(self.start..self.top)
    }
}

impl<M: Memory> Memory for [M] {
    #[inline]
    fn read_u32(&self, address: u64) -> Option<u32> {
        self.iter().find_map(|memory| memory.read_u32(address))
    }

    #[inline]
    fn read_u64(&self, address: u64) -> Option<u64> {
        self.iter().find_map(|memory| memory.read_u64(address))
    }

    fn stack_at(&self, sp: u64) -> Option<Range<u64>> {
        // An assumed top may reach over another stack, so the nearest start decides.
        self.iter().filter_map(|memory| memory.stack_at(sp)).max_by_key(|stack| stack.start)
    }
}

macro_rules! forward_memory {
    ($([$($generics:tt)*] $outer:ty => $inner:ty),*) => {$(
        impl<$($generics)*> Memory for $outer {
            #[inline(always)]
            fn read_u32(&self, address: u64) -> Option<u32> {
                <$inner>::read_u32(self, address)
            }

            #[inline(always)]
            fn read_u64(&self, address: u64) -> Option<u64> {
                <$inner>::read_u64(self, address)
            }

            #[inline]
            fn stack_at(&self, sp: u64) -> Option<Range<u64>> {
                <$inner>::stack_at(self, sp)
            }
        }
    )*};
}

forward_memory!([M: Memory + ?Sized] &M => M, [M: Memory, const N: usize] [M; N] => [M]);
