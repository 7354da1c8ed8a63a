//! What a profiler takes from a thread.

use unwind_core::{Arch, Frame, Memory, Registers, ResumePoint, StackSlice, WalkOptions};

/// A thread's registers and a copy of its stacks: all that one walk starts from.
#[derive(Clone, Debug)]
pub struct Sample<A: Arch> {
    pub(crate) registers: Registers<A>,
    /// Each copy with the address of its first byte.
    pub(crate) stacks: Vec<(u64, Vec<u8>)>,
    pub(crate) resume_points: Vec<ResumePoint>,
    pub(crate) truth: Option<Vec<Frame>>,
}

impl<A: Arch> Sample<A> {
    /// A sample with no stack yet.
    pub fn new(registers: Registers<A>) -> Self {
        Self { registers, stacks: Vec::new(), resume_points: Vec::new(), truth: None }
    }

    /// This sample, with one more stack, whose `bytes` lay at `start` and above.
    #[must_use]
    pub fn with_stack(mut self, start: u64, bytes: Vec<u8>) -> Self {
        self.stacks.push((start, bytes));
        self
    }

    /// This sample with its true frames, youngest first. [`check_contract`](crate::check_contract)
    /// then also holds a walk to those, up to its first guess.
    #[must_use]
    pub fn with_truth(mut self, frames: Vec<Frame>) -> Self {
        self.truth = Some(frames);
        self
    }

    /// The registers.
    pub fn registers(&self) -> &Registers<A> {
        &self.registers
    }

    /// Each stack's lowest copied address and its bytes. The one that SP is in comes first.
    pub fn stacks(&self) -> impl Iterator<Item = (u64, &[u8])> {
        self.stacks.iter().map(|(start, bytes)| (*start, &bytes[..]))
    }

    /// The stacks, for a [`Walk`](unwind_core::Walk).
    pub fn memory(&self) -> impl Memory {
        Stacks(self.stacks().map(|(start, bytes)| StackSlice::new(start, bytes)).collect())
    }

    pub(crate) fn options(&self) -> WalkOptions<'_> {
        WalkOptions::new().with_resume_points(&self.resume_points)
    }
}

struct Stacks<'a>(Vec<StackSlice<'a>>);

impl Memory for Stacks<'_> {
    fn read_u32(&self, address: u64) -> Option<u32> {
        self.0.read_u32(address)
    }

    fn read_u64(&self, address: u64) -> Option<u64> {
        self.0.read_u64(address)
    }

    fn stack_at(&self, sp: u64) -> Option<std::ops::Range<u64>> {
        self.0.stack_at(sp)
    }
}
