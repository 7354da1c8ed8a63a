//! The unwinders that are timed. To add one, write a file like these and add it to a list below.

mod bare_loop;
mod framehop;
mod libgcc;
mod libunwind;
mod ours;

use std::path::PathBuf;

use unwind_core::{Arch, X86_64};

pub(crate) use self::bare_loop::BareLoop;
pub(crate) use self::ours::{Ours, OursLive};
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

/// Opens the libraries, and does whatever else comes before a first stack.
pub(crate) type NewReplayer = fn(&[Library]) -> Box<dyn Replayer<X86_64>>;
/// Fails with the name of what is missing.
pub(crate) type NewTracer = fn() -> Result<Box<dyn Tracer>, &'static str>;

pub(crate) const OUR_REPLAYER: (&str, NewReplayer) = ("ours", ours::replayer);
pub(crate) const REPLAYERS: &[(&str, NewReplayer)] = &[("framehop", framehop::replayer)];

/// Each with how many times as fast we mean to be, on a hot stack of 64 frames.
pub(crate) const TRACERS: &[(&str, NewTracer, Option<f64>)] =
    &[("libunwind", libunwind::tracer, Some(2.0)), ("libgcc", libgcc::tracer, Some(30.0))];
