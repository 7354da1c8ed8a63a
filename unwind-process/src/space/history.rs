//! The changes to an address space, shared with its clones so that rule caches outlive a clone.

use std::collections::VecDeque;
use std::ops::Range;
use std::sync::Arc;
use std::sync::atomic::{AtomicUsize, Ordering::Relaxed};

use unwind_core::Version;

const REMEMBERED: usize = 256;

#[derive(Debug, Clone)]
pub(crate) struct History {
    version: Version,
    recent: Arc<VecDeque<Range<u64>>>,
    /// How many changes the clone that is furthest ahead has been through.
    newest: Arc<AtomicUsize>,
}

impl Default for History {
    fn default() -> Self {
        Self { version: Version::unique(), recent: Arc::default(), newest: Arc::default() }
    }
}

impl History {
    /// The first clone to change carries the identity on. One that changes later has gone another
    /// way, and gets an identity of its own.
    pub(crate) fn record(&mut self, range: Range<u64>) {
        let changes = self.version.changes();
        let next = (changes as usize).wrapping_add(1);
        if self.newest.compare_exchange(changes as usize, next, Relaxed, Relaxed).is_err() {
            *self = Self::default();
            return;
        }
        self.version = self.version.with_changes(changes + 1);
        let recent = Arc::make_mut(&mut self.recent);
        recent.truncate(REMEMBERED - 1);
        recent.push_front(range);
    }

    #[inline]
    pub(crate) fn version(&self) -> Version {
        self.version
    }

    pub(crate) fn changed_range(&self, index: u64) -> Option<Range<u64>> {
        let age = self.version.changes().checked_sub(index)?.checked_sub(1)?;
        self.recent.get(usize::try_from(age).ok()?).cloned()
    }
}
