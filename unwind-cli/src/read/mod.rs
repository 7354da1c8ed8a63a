//! From the command line to a recording's samples.

mod input;
mod jit_folding;
mod pipeline;
mod session;
mod site;

pub(crate) use input::Input;
pub(crate) use pipeline::{Stack, for_each_stack};
pub(crate) use session::{Flow, Session};
pub(crate) use site::{Place, Site};

/// A stack of 64 KiB, the most that perf copies, holds no more frames than this.
pub(crate) const MAX_FRAMES: usize = 16_384;
