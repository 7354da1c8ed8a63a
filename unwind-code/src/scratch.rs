//! The memory that a workspace keeps for code analysis.

use core::fmt;

use unwind_core::Arch;

use crate::infer::working_memory::WorkingMemory;

/// The working memory of code analysis, about 80 KiB, with that of the unwinder that it wraps.
pub struct Scratch<A: Arch, Inner = ()> {
    pub(crate) memory: WorkingMemory<A>,
    pub(crate) inner: Inner,
}

impl<A: Arch, Inner> Scratch<A, Inner> {
    /// The scratch of the wrapped unwinder, to ask that one alone.
    #[inline]
    pub fn inner_mut(&mut self) -> &mut Inner {
        &mut self.inner
    }
}

impl<A: Arch, Inner: Default> Default for Scratch<A, Inner> {
    /// Every constructor within is inlined, so that each part is made in its final place. A copy
    /// would touch all the pages of the lists, though they are empty.
    #[inline(always)]
    fn default() -> Self {
        Self { memory: WorkingMemory::new(), inner: Inner::default() }
    }
}

impl<A: Arch, Inner> fmt::Debug for Scratch<A, Inner> {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_struct("Scratch").finish_non_exhaustive()
    }
}
