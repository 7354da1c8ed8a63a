//! How a rule cache learns that code has come or gone.

use core::ops::Range;
use core::sync::atomic::{AtomicUsize, Ordering};

use arrayvec::ArrayVec;

/// Names an address space, and counts the changes that it has been through.
///
/// Two code maps that give equal versions must hold the same code.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub struct Version {
    pub(crate) space: u64,
    changes: u64,
}

impl Version {
    /// The first version of an address space that differs from every other.
    pub fn unique() -> Self {
        static SPACES: AtomicUsize = AtomicUsize::new(1);
        Self { space: SPACES.fetch_add(1, Ordering::Relaxed) as u64, changes: 0 }
    }

    /// The same address space, after this many changes in all.
    #[must_use]
    pub const fn with_changes(self, changes: u64) -> Self {
        Self { space: self.space, changes }
    }

    /// How many changes the address space has been through.
    pub const fn changes(self) -> u64 {
        self.changes
    }
}

const REMEMBERED: usize = 64;

/// The last 64 changes to an address space, for a [`CodeMap`](crate::CodeMap) that changes.
///
/// A clone is a new address space, since the two may go different ways.
#[derive(Debug)]
pub struct ChangeLog {
    version: Version,
    ranges: ArrayVec<Range<u64>, REMEMBERED>,
}

impl ChangeLog {
    /// The log of a new address space.
    pub fn new() -> Self {
        Self { version: Version::unique(), ranges: ArrayVec::new() }
    }

    /// Notes that the code in `range` was added, removed or replaced.
    pub fn record(&mut self, range: Range<u64>) {
        match self.ranges.get_mut(self.version.changes as usize % REMEMBERED) {
            Some(oldest) => *oldest = range,
            None => self.ranges.push(range),
        }
        self.version.changes += 1;
    }

    /// The answer for [`CodeMap::version`](crate::CodeMap::version).
    #[inline]
    pub fn version(&self) -> Version {
        self.version
    }

    /// The answer for [`CodeMap::changed_range`](crate::CodeMap::changed_range).
    pub fn changed_range(&self, index: u64) -> Option<Range<u64>> {
        let age = self.version.changes.checked_sub(index)?;
        let is_remembered = (1..=REMEMBERED as u64).contains(&age);
        self.ranges.get(index as usize % REMEMBERED).filter(|_| is_remembered).cloned()
    }
}

impl Default for ChangeLog {
    fn default() -> Self {
        Self::new()
    }
}

impl Clone for ChangeLog {
    fn clone(&self) -> Self {
        Self::new()
    }
}
