//! The memory that a walk works in.

use core::fmt;

use crate::cache::{Owners, Set};
use crate::{Arch, Registers};

const INLINE_SETS: usize = 32;

/// The registers that a walk keeps off the stack.
pub(crate) struct RegisterFile<A: Arch> {
    /// All that can be known at the walk's checkpoint.
    pub(crate) full: Registers<A>,
    /// Only what a cursor carries.
    pub(crate) lean: Registers<A>,
    /// What an unwinder restores.
    pub(crate) caller: Registers<A>,
}

pub(crate) struct Sets {
    inline: [Set; INLINE_SETS],
    #[cfg(feature = "alloc")]
    heap: Option<alloc::boxed::Box<[Set]>>,
}

impl Sets {
    #[inline]
    pub(crate) fn get_mut(&mut self) -> &mut [Set] {
        #[cfg(feature = "alloc")]
        if let Some(heap) = &mut self.heap {
            return heap;
        }
        &mut self.inline
    }
}

/// The rule cache, and the [scratch](crate::Unwinder::Scratch) `S` of a chain of unwinders.
///
/// Make it beforehand, outside any signal handler, and lend it to one walk after another. It may
/// serve many address spaces and chains; the last 32 pairs of them keep their rules.
pub struct Workspace<A: Arch, S = ()> {
    pub(crate) sets: Sets,
    pub(crate) owners: Owners,
    pub(crate) registers: RegisterFile<A>,
    pub(crate) scratch: S,
}

impl<A: Arch, S: Default> Workspace<A, S> {
    /// A workspace with room for 16,384 rules (512 KiB of heap).
    #[cfg(feature = "alloc")]
    pub fn new() -> Self {
        Self::with_capacity(16_384)
    }

    /// A workspace with room for about this many rules, of 32 bytes each. The number is rounded up
    /// to a power of two between 64 and 2²².
    #[cfg(feature = "alloc")]
    pub fn with_capacity(rules: usize) -> Self {
        let sets = rules.min(1 << 22).next_power_of_two() / 2;
        let mut workspace = Self::inline();
        workspace.sets.heap = (sets > INLINE_SETS).then(|| alloc::vec![Set::EMPTY; sets].into());
        workspace
    }

    /// A workspace that needs no heap, with room for 64 rules.
    pub fn inline() -> Self {
        let unknown = Registers::UNKNOWN;
        Self {
            sets: Sets {
                inline: [Set::EMPTY; INLINE_SETS],
                #[cfg(feature = "alloc")]
                heap: None,
            },
            owners: Owners::default(),
            registers: RegisterFile { full: unknown, lean: unknown, caller: unknown },
            scratch: S::default(),
        }
    }

    /// Drops every cached rule.
    pub fn clear(&mut self) {
        self.owners.clear();
    }
}

#[cfg(feature = "alloc")]
impl<A: Arch, S: Default> Default for Workspace<A, S> {
    fn default() -> Self {
        Self::new()
    }
}

impl<A: Arch, S> fmt::Debug for Workspace<A, S> {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_struct("Workspace").finish_non_exhaustive()
    }
}
