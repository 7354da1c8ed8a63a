//! From the command line to a recording's samples.

mod events;
mod input;
mod jit_folding;
mod pipeline;
mod selection;
mod session;
mod site;
mod time;

pub(crate) use events::ShownEvent;
pub(crate) use input::Input;
pub(crate) use pipeline::{JitNames, Stack, for_each_stack};
pub(crate) use session::{Flow, Session};
pub(crate) use site::{Place, Site};
pub(crate) use time::{parse_time, seconds};

/// A stack of 64 KiB, the most that perf copies, holds no more frames than this.
pub(crate) const MAX_FRAMES: usize = 16_384;
