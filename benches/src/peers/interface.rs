//! What an unwinder must offer in order to be timed.

use std::path::PathBuf;

use unwind_core::Arch;

use crate::recordings::Sample;

/// No stack is followed further.
pub(crate) const MAX_FRAMES: usize = 1024;

/// A library in a process: its file, and its load bias.
pub(crate) type Library = (PathBuf, u64);

/// Unwinds copied stacks.
pub(crate) trait Replayer<A: Arch> {
    /// Empties every cache.
    fn reset(&mut self);

    /// Unwinds into a buffer of its own, and gives the number of frames.
    fn unwind(&mut self, sample: &Sample<A>) -> usize;

    /// The address of one frame of the last stack.
    fn address(&self, index: usize) -> u64;
}

/// Unwinds the stack that it is called on.
pub(crate) trait Tracer {
    /// Unwinds up to `depth` frames, the first in this method, and gives their number.
    fn trace(&mut self, depth: usize) -> usize;

    /// The address of one frame of the last stack.
    fn address(&self, index: usize) -> u64;
}
