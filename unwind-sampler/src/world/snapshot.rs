//! Everything that a walk needs to know of the process, as it was at one moment.

use std::ops::Range;
use std::sync::Arc;

use stack_bounds::StackBounds;
use unwind_core::{Code, CodeMap, Version};
use unwind_process::AddressSpace;

use crate::Native;
use crate::id_map::IdMap;
use crate::jit::JitIndex;
use crate::modules::Modules;
use crate::sampler::Session;
use crate::sys::Identity;
use crate::threads::Registration;

/// Never changed once it is [published](crate::publish); a clone takes constant time.
#[derive(Clone, Default)]
pub(crate) struct World {
    /// The process's mappings. Changes to `jit` are noted in its log too, so that its version is
    /// that of the whole world.
    pub(crate) space: AddressSpace<Native>,
    pub(crate) modules: Arc<Modules>,
    pub(crate) jit: JitIndex,
    /// By `pthread_t`.
    pub(crate) threads: IdMap<Arc<Registration>>,
    pub(crate) session: Option<Arc<Session>>,
    /// By id, the threads that the running sampler has dealt with, and whether it samples them.
    pub(crate) noticed: IdMap<bool>,
}

impl World {
    #[inline]
    pub(crate) fn registration(&self, thread: Identity) -> Option<&Arc<Registration>> {
        self.threads.get(thread.descriptor as u64).filter(|known| known.tid() == thread.tid)
    }

    #[inline]
    pub(crate) fn stack_of(&self, thread: Identity) -> Option<StackBounds> {
        self.registration(thread)?.stack
    }
}

impl CodeMap for World {
    fn code_at(&self, address: u64) -> Option<Code<'_>> {
        match self.jit.at(address) {
            Some(jit) => Some(jit.code()),
            None => {
                self.modules.note_lookup(address);
                self.space.code_at(address)
            }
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

    fn is_thumb(&self, address: u64) -> Option<bool> {
        self.space.is_thumb(address)
    }

    fn entry_point(&self, address: u64) -> Option<u64> {
        self.space.entry_point(address)
    }
}
