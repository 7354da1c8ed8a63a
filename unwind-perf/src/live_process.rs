//! One running process's code, for a stack that did not come from perf.

use std::fmt;

use unwind_core::os::linux::pointer_auth_mask;
use unwind_core::{Arch, Frame, WalkOptions};
use unwind_process::AddressSpace;

use crate::JitSymbols;
use crate::files::ReferencedFiles;

/// What a [`Sample`](crate::Sample) knows of its process. It comes from
/// [`LiveSamples::process`](crate::LiveSamples::process).
pub struct LiveProcess<'a, A: Arch> {
    pub(crate) space: &'a AddressSpace<A>,
    pub(crate) jit_symbols: &'a JitSymbols,
    /// Where the highest mapping so far ends; 0 for a kernel thread.
    pub(crate) highest_address: u64,
    pub(crate) files: &'a ReferencedFiles,
}

impl<'a, A: Arch> LiveProcess<'a, A> {
    /// Its code.
    pub fn address_space(&self) -> &'a AddressSpace<A> {
        self.space
    }

    /// The names of its generated code.
    pub fn jit_symbols(&self) -> &'a JitSymbols {
        self.jit_symbols
    }

    /// The options for a walk in it.
    pub fn walk_options(&self) -> WalkOptions<'static> {
        let mask = pointer_auth_mask(A::ID, self.highest_address);
        mask.into_iter().fold(WalkOptions::new(), WalkOptions::with_pointer_auth_mask)
    }

    /// Queues a [warning](crate::LiveSamples::next_warning) for each binary of these frames that is
    /// missing or in doubt, unless one was given before.
    #[inline]
    pub fn warn_of_binaries(&self, frames: &[Frame]) {
        let module_of =
            |frame: &Frame| Some(self.space.mapping_at(frame.lookup_address())?.module());
        self.files.warn_of_modules(frames.iter().filter_map(module_of));
    }

    /// The same process, with `space` as its code.
    pub(crate) fn with_space<B: Arch>(&self, space: &'a AddressSpace<B>) -> LiveProcess<'a, B> {
        let Self { jit_symbols, highest_address, files, .. } = *self;
        LiveProcess { space, jit_symbols, highest_address, files }
    }
}

impl<A: Arch> fmt::Debug for LiveProcess<'_, A> {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_struct("LiveProcess").field("space", &self.space).finish_non_exhaustive()
    }
}
