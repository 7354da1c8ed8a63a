//! Everything that a walk needs to know of the process, as it was at one moment.

use std::ops::Range;
use std::sync::Arc;

use stack_bounds::StackBounds;
use unwind_core::{Code, CodeMap, Version};
use unwind_process::AddressSpace;

use super::Libraries;
use super::finished::FinishedAnalyses;
use crate::arch::Native;
use crate::jit::JitIndex;
use crate::os::thread::Identity;
use crate::sync::{IdMap, Published};

/// Walks read it through a [lease](crate::walk::Lease). It is changed by [`super::update`].
pub(crate) static WORLD: Published<World> = Published::new();

/// Never changed once it is published; a clone takes constant time.
#[derive(Clone, Default)]
pub(crate) struct World {
    /// The process's mappings. Changes to `jit` are noted in its log too, so that its version is
    /// that of the whole world.
    pub(crate) space: AddressSpace<Native>,
    pub(crate) libraries: Arc<Libraries>,
    pub(crate) jit: JitIndex,
    pub(crate) finished: FinishedAnalyses,
    /// By descriptor. An entry outlives its thread, so it counts only if the thread's notes say so.
    pub(crate) threads: IdMap<Arc<Registration>>,
}

/// What a thread has told about itself.
pub(crate) struct Registration {
    /// The ids that the process and the thread had then. Both differ in the child of a `fork`.
    pub(crate) process: u32,
    pub(crate) tid: u32,
    pub(crate) name: Arc<str>,
    pub(crate) stack: Option<StackBounds>,
    /// While a handle is open, Windows gives the thread's id to no other.
    #[cfg(windows)]
    pub(crate) _handle: Option<std::os::windows::io::OwnedHandle>,
}

impl World {
    /// It may be that of an earlier thread, unless this one's notes say that it is registered.
    #[inline]
    pub(crate) fn registration(&self, thread: Identity) -> Option<&Registration> {
        self.threads.get(thread.descriptor as u64).map(Arc::as_ref)
    }

    /// Drops all that was worked out about some code.
    pub(crate) fn invalidate(&mut self, code: Range<u64>) {
        self.finished.forget(&code);
        self.space.invalidate(code);
    }
}

impl CodeMap for World {
    fn code_at(&self, address: u64) -> Option<Code<'_>> {
        match self.jit.at(address) {
            Some(jit) => Some(jit.code()),
            None => self.space.code_at(address),
        }
    }

    #[inline]
    fn version(&self) -> Version {
        self.space.version()
    }

    fn changed_range(&self, index: u64) -> Option<Range<u64>> {
        self.space.changed_range(index)
    }

    fn function_at(&self, address: u64) -> Option<Range<u64>> {
        match self.jit.at(address) {
            Some(jit) => Some(jit.code().range()),
            None => self.space.function_at(address),
        }
    }

    fn whole_function_at(&self, address: u64) -> Option<Range<u64>> {
        match self.jit.at(address) {
            Some(jit) => Some(jit.code().range()),
            None => self.space.whole_function_at(address),
        }
    }

    fn is_thumb(&self, address: u64) -> Option<bool> {
        self.space.is_thumb(address)
    }

    fn entry_point(&self, address: u64) -> Option<u64> {
        self.space.entry_point(address)
    }

    fn is_program(&self, address: u64) -> bool {
        self.space.is_program(address)
    }
}
