//! The identity under which a cache keeps an address space's rules.

use core::sync::atomic::{AtomicUsize, Ordering};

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
