//! The memory that a walk works in.

use core::fmt;

use crate::cache::owners::Owners;
use crate::cache::store::Store;
use crate::walk::checkpoint::RegisterFile;
use crate::{Arch, Registers, Unwinder};

/// The workspace for the unwinder or chain `U`, without spelling out its scratch.
///
/// ```
/// use unwind_core::{Chain, Unwinder, WorkspaceFor, X86_64};
///
/// struct Profiler<Own: Unwinder<X86_64>, Tables: Unwinder<X86_64>> {
///     workspace: WorkspaceFor<X86_64, Chain<X86_64, Own, Tables>>,
/// }
/// ```
pub type WorkspaceFor<A, U> = Workspace<A, <U as Unwinder<A>>::Scratch>;

/// The rule cache, and the [scratch](crate::Unwinder::Scratch) `S` of a chain of unwinders.
///
/// Make it beforehand, outside any signal handler, and lend it to one walk after another. It may
/// serve many address spaces and chains; the last 32 pairs of them keep their rules.
pub struct Workspace<A: Arch, S = ()> {
    pub(crate) store: Store,
    pub(crate) owners: Owners,
    /// Where `cached_callers` last found the entry of its first frame, which is mostly the same one.
    pub(crate) first_place: usize,
    pub(crate) registers: RegisterFile<A>,
    pub(crate) scratch: S,
}

impl<A: Arch, S: Default> Workspace<A, S> {
    /// A workspace with room for 23,552 rules (926 KiB of heap, touched only as it fills).
    #[cfg(feature = "alloc")]
    pub fn new() -> Self {
        Self::with_capacity(23_552)
    }

    /// A workspace with room for this many rules, of about 40 bytes each: at least 64, and at most
    /// 65,536.
    #[cfg(feature = "alloc")]
    pub fn with_capacity(rules: usize) -> Self {
        Self::with_store(Store::with_capacity(rules))
    }

    /// A workspace that needs no heap, with room for 64 rules.
    pub fn inline() -> Self {
        Self::with_store(Store::inline())
    }

    fn with_store(store: Store) -> Self {
        let unknown = Registers::UNKNOWN;
        Self {
            store,
            owners: Owners::default(),
            first_place: 0,
            registers: RegisterFile { full: unknown, carried: unknown, caller: unknown },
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
