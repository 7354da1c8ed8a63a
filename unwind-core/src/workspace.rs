//! The memory that a walk works in.

use core::fmt;

use crate::cursor::Cursor;
use crate::owners::Owners;
use crate::step::Scene;
use crate::store::Store;
use crate::{Arch, Memory, Registers, Step};

/// The registers that a walk keeps off the stack.
pub(crate) struct RegisterFile<A: Arch> {
    /// All that can be known at the walk's checkpoint.
    pub(crate) full: Registers<A>,
    /// Only what a cursor carries.
    pub(crate) lean: Registers<A>,
    /// What an unwinder restores.
    pub(crate) caller: Registers<A>,
}

impl<A: Arch> RegisterFile<A> {
    /// The question about the frame `at`. At the checkpoint, its registers are `initial` or `full`.
    #[inline]
    pub(crate) fn step<'a>(
        &'a mut self,
        scene: &'a Scene<'a>,
        memory: &'a dyn Memory,
        at: &'a Cursor,
        is_checkpoint: bool,
        initial: Option<&'a Registers<A>>,
    ) -> Step<'a, A> {
        let registers = if is_checkpoint {
            initial.unwrap_or(&self.full)
        } else {
            at.store(&mut self.lean);
            &self.lean
        };
        let mut step = Step::new(scene, memory, at, registers, &mut self.caller);
        step.has_all_registers = is_checkpoint;
        step
    }
}

/// The rule cache, and the [scratch](crate::Unwinder::Scratch) `S` of a chain of unwinders.
///
/// Make it beforehand, outside any signal handler, and lend it to one walk after another. It may
/// serve many address spaces and chains; the last 32 pairs of them keep their rules.
pub struct Workspace<A: Arch, S = ()> {
    pub(crate) store: Store,
    pub(crate) owners: Owners,
    pub(crate) registers: RegisterFile<A>,
    pub(crate) scratch: S,
}

impl<A: Arch, S: Default> Workspace<A, S> {
    /// A workspace with room for 23,552 rules (880 KiB of heap, touched only as it fills).
    #[cfg(feature = "alloc")]
    pub fn new() -> Self {
        Self::with_capacity(23_552)
    }

    /// A workspace with room for this many rules, of about 38 bytes each: at least 64, and at most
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
