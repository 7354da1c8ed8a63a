//! Everything that a walk needs to know of the process, as it was at one moment.

use std::ops::Range;
use std::sync::Arc;

use stack_bounds::StackBounds;
use unwind_core::{Code, CodeMap, Version};

use crate::jit::JitIndex;
use crate::modules::Modules;
use crate::sampler::Session;
use crate::sys::Identity;
use crate::threads::Registration;
use crate::tree::Tree;

const REMEMBERED_CHANGES: usize = 32;

/// Never changed once it is [published](crate::publish); a clone takes constant time.
#[derive(Clone)]
pub(crate) struct World {
    pub(crate) modules: Arc<Modules>,
    pub(crate) jit: JitIndex,
    /// By `pthread_t`.
    pub(crate) threads: Tree<Arc<Registration>>,
    pub(crate) session: Option<Arc<Session>>,
    /// By id, the threads that the running sampler has dealt with, and whether it samples them.
    pub(crate) noticed: Tree<bool>,
    version: Version,
    changes: [(u64, u64); REMEMBERED_CHANGES],
}

impl World {
    pub(crate) fn new() -> Self {
        Self {
            modules: Arc::default(),
            jit: JitIndex::default(),
            threads: Tree::default(),
            session: None,
            noticed: Tree::default(),
            version: Version::unique(),
            changes: [(0, 0); REMEMBERED_CHANGES],
        }
    }

    /// Makes every cache drop its rules for `range`.
    pub(crate) fn code_changed(&mut self, range: &Range<u64>) {
        let count = self.version.changes();
        self.changes[count as usize % REMEMBERED_CHANGES] = (range.start, range.end);
        self.version = self.version.with_changes(count + 1);
    }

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
            None => self.modules.code_at(address),
        }
    }

    #[inline]
    fn version(&self) -> Version {
        self.version
    }

    fn changed_range(&self, index: u64) -> Option<Range<u64>> {
        let age = self.version.changes().checked_sub(index)?;
        let (start, end) = self.changes[index as usize % REMEMBERED_CHANGES];
        (1..=REMEMBERED_CHANGES as u64).contains(&age).then_some(start..end)
    }

    fn function_at(&self, address: u64) -> Option<Range<u64>> {
        match self.jit.at(address) {
            Some(jit) => Some(jit.code().range()),
            None => self.modules.space.function_at(address),
        }
    }

    fn is_thumb(&self, address: u64) -> Option<bool> {
        self.modules.space.is_thumb(address)
    }

    fn entry_point(&self, address: u64) -> Option<u64> {
        self.modules.space.entry_point(address)
    }
}
