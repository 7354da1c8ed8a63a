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

/// Calls a function that is generic over the architecture.
macro_rules! for_architecture {
    ($architecture:expr, $function:ident($($argument:expr),*)) => {
        match $architecture {
            unwind_core::Architecture::X86_64 => $function::<unwind_core::X86_64>($($argument),*),
            unwind_core::Architecture::Aarch64 => $function::<unwind_core::Aarch64>($($argument),*),
            unwind_core::Architecture::Arm => $function::<unwind_core::Arm>($($argument),*),
            other => Err(anyhow::anyhow!("this version cannot unwind {other}")),
        }
    };
}
pub(crate) use for_architecture;
