//! The log of changes to an address space, from which a cache learns which rules to drop.

use std::ops::Range;
use std::sync::Arc;
use std::sync::atomic::{AtomicUsize, Ordering::Relaxed};

use unwind_core::Version;

/// How many changes are remembered at least. A cache that is further behind starts afresh.
const REMEMBERED: usize = 256;
/// The first change after a clone must copy the log. So that it copies little, changes are
/// collected in a batch of this size, and the rest of the log is rewritten only once a batch.
const BATCH: usize = 8;

/// A clone has the same version, so rules that were cached for one serve the other too.
#[derive(Debug, Clone)]
pub(super) struct History {
    version: Version,
    log: Arc<Log>,
}

#[derive(Debug, Clone, Default)]
struct Log {
    /// The changes since the last full batch. Change `n` is at `n % BATCH`.
    batch: [Range<u64>; BATCH],
    /// The changes before those, the newest last.
    earlier: Arc<[Range<u64>]>,
    /// How many changes the clone that is furthest ahead has been through.
    furthest: Arc<AtomicUsize>,
}

impl Default for History {
    fn default() -> Self {
        Self { version: Version::unique(), log: Arc::default() }
    }
}

impl History {
    /// Notes that the code in `range` has changed.
    ///
    /// Two clones that change in different ways must never have the same version. So only the first
    /// to change goes on counting; the other starts a new history, as a new address space would.
    pub(super) fn record(&mut self, range: Range<u64>) {
        let changes = self.version.changes();
        let next = (changes as usize).wrapping_add(1);
        if self.log.furthest.compare_exchange(changes as usize, next, Relaxed, Relaxed).is_err() {
            *self = Self::default();
            return;
        }
        self.version = self.version.with_changes(changes + 1);
        let log = Arc::make_mut(&mut self.log);
        log.batch[changes as usize % BATCH] = range;
        if next.is_multiple_of(BATCH) {
            let kept = &log.earlier[log.earlier.len().saturating_sub(REMEMBERED - BATCH)..];
            log.earlier = kept.iter().chain(&log.batch).cloned().collect();
        }
    }

    #[inline]
    pub(super) fn version(&self) -> Version {
        self.version
    }

    /// As [`CodeMap::changed_range`](unwind_core::CodeMap::changed_range).
    pub(super) fn changed_range(&self, index: u64) -> Option<Range<u64>> {
        let changes = self.version.changes();
        let age = usize::try_from(changes.checked_sub(index)?.checked_sub(1)?).ok()?;
        let batch = self.log.batch.get(..changes as usize % BATCH)?;
        batch.iter().rev().chain(self.log.earlier.iter().rev()).nth(age).cloned()
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn every_snapshot_remembers_its_own_latest_changes() {
        let mut history = History::default();
        let snapshots: Vec<_> = (0..600)
            .map(|index| {
                history.record(index..index + 1);
                history.clone()
            })
            .collect();
        for (changes, snapshot) in (1..).zip(snapshots) {
            assert_eq!(snapshot.version(), history.version().with_changes(changes));
            for index in changes.saturating_sub(REMEMBERED as u64)..changes {
                assert_eq!(snapshot.changed_range(index), Some(index..index + 1));
            }
            assert_eq!(snapshot.changed_range(changes), None);
        }
        assert_eq!(history.changed_range(0), None);
    }
}
