//! One running process's code, for a stack that did not come from perf.

use std::fmt;

use unwind_core::{Arch, Frame, WalkOptions};
use unwind_process::AddressSpace;

use crate::JitSymbols;
use crate::files::ReferencedFiles;
use crate::process::Process;

/// What a [`Sample`](crate::Sample) knows of its process. It comes from
/// [`LiveSamples::process`](crate::LiveSamples::process).
pub struct LiveProcess<'a, A: Arch> {
    pub(crate) process: &'a Process<A>,
    pub(crate) files: &'a ReferencedFiles,
}

impl<'a, A: Arch> LiveProcess<'a, A> {
    /// Its code.
    pub fn address_space(&self) -> &'a AddressSpace<A> {
        &self.process.space
    }

    /// The names of its generated code.
    pub fn jit_symbols(&self) -> &'a JitSymbols {
        self.process.jit.symbols()
    }

    /// The options for a walk in it.
    pub fn walk_options(&self) -> WalkOptions<'static> {
        self.process.walk_options()
    }

    /// Queues a [warning](crate::LiveSamples::next_warning) for each binary of these frames that is
    /// missing or in doubt, unless one was given before.
    pub fn warn_of_binaries(&self, frames: &[Frame]) {
        self.process.warn_of_modules(frames, self.files);
    }
}

impl<A: Arch> fmt::Debug for LiveProcess<'_, A> {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_struct("LiveProcess").field("space", &self.process.space).finish_non_exhaustive()
    }
}
