//! From the command line to stacks.

mod binaries;
mod events;
mod input;
mod jit_folding;
mod pipeline;
mod selection;
mod session;
mod site;
mod time;

pub(crate) use binaries::Binaries;
pub(crate) use events::ShownEvent;
pub(crate) use input::Input;
pub(crate) use pipeline::{Feed, JitNames, Stack, for_each_stack, pipe};
pub(crate) use session::{Flow, Session};
pub(crate) use site::{Place, Site};
pub(crate) use time::{parse_time, seconds};

/// A stack of 64 KiB, the most that perf copies, holds no more frames than this.
pub(crate) const MAX_FRAMES: usize = 16_384;
