//! What the analysis of a function may ask of its surroundings.

use unwind_core::{Arch, CodeMap, Step};

/// A walk knows only what its code map does. A survey of a whole module knows more.
pub(crate) trait Guide {
    fn code(&self) -> &dyn CodeMap;

    /// As [`Step::try_spend`].
    fn try_spend(&self, instructions: u32) -> bool;

    /// Whether some call goes to this address.
    fn is_called(&self, _address: u64) -> bool {
        false
    }

    /// Whether some jump goes to this address, if that is known.
    fn is_jumped_to(&self, _address: u64) -> Option<bool> {
        None
    }

    /// Whether the call before this address is known never to return.
    fn never_returns_to(&self, _address: u64) -> bool {
        false
    }
}

impl<A: Arch> Guide for Step<'_, A> {
    fn code(&self) -> &dyn CodeMap {
        Step::code(self)
    }

    #[inline]
    fn try_spend(&self, instructions: u32) -> bool {
        Step::try_spend(self, instructions)
    }
}
