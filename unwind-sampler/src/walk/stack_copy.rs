//! The stack for a user's own walk: now in place, or later from a copy.

use std::ops::Range;

use stack_bounds::RED_ZONE;
use unwind_core::{Registers, StackSlice};

use super::{Lease, LiveStack, Start, Walker};
use crate::arch::{self, Native};
use crate::os::thread::Identity;
use crate::os::{memory, own_stack};

/// The part of the stack that may be read directly. Before [`init`](crate::init) there is none.
#[inline(always)]
fn readable_stack(registers: &Registers<Native>) -> Range<usize> {
    let start = Start::claimed(registers, Walker::SAMPLER_BUDGET);
    Lease::claim(start.thread).map_or(0..0, |mut lease| start.find_readable_stack(&mut lease))
}

impl<'a> LiveStack<'a> {
    /// A reader for a walk from `registers`, which copies other stacks through `buffer`. At most
    /// 4 KiB of it are used; with none, each read of another stack is a system call.
    #[inline(always)]
    pub fn new(registers: &Registers<Native>, buffer: &'a mut [u8]) -> Self {
        Self::over(readable_stack(registers), Identity::current(), buffer)
    }
}

/// Copies the stack that `registers` point into, to unwind it later with
/// [`address_space`](crate::address_space).
///
/// The copy begins at SP less the red zone, and ends at the stack's top, at unreadable memory or
/// where `buffer` does.
///
/// **A signal handler may call this.**
pub fn copy_stack<'a>(registers: &Registers<Native>, buffer: &'a mut [u8]) -> StackCopy<'a> {
    let (own, sp) = (readable_stack(registers), registers.sp() as usize);
    let mut start = sp.saturating_sub(RED_ZONE);
    let top = own.contains(&sp).then_some(own.end);
    let top = top.or_else(|| own_stack::anchor_above(sp, Identity::current()));
    let room = top.map_or(buffer.len(), |top| buffer.len().min(top - start));
    let mut length = 0;
    if own.contains(&start) {
        for (word, address) in
            buffer.chunks_exact_mut(4).zip((start..own.end.saturating_sub(3)).step_by(4))
        {
            // SAFETY: the word lies in the readable part of this thread's stack.
            word.copy_from_slice(&unsafe { arch::load_u32(address) }.to_le_bytes());
            length += 4;
        }
    } else if let Some(buffer) = buffer.get_mut(..room) {
        length = memory::read(start, buffer);
        if length == 0 {
            // The red zone of a full stack is its guard page.
            start = sp;
            length = memory::read(start, buffer);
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
