//! Where a function keeps its caller's values at one instruction.

use unwind_core::{Abi, Arch, Location, Register, Rule};

use crate::machine::shape::MOST_SAVED;

/// A rule, for all registers.
#[derive(Clone, Copy, Debug)]
pub(crate) struct Layout {
    pub(crate) base: Register,
    pub(crate) offset: i32,
    pub(crate) is_sp_exact: bool,
    pub(crate) return_address: Location,
    /// In the order of [`Abi::callee_saved`].
    pub(crate) saved: [Location; MOST_SAVED],
}

impl Layout {
    /// That of a function's first instruction.
    pub(crate) fn at_entry<A: Arch>() -> Self {
        let word = A::WORD as i32;
        let (offset, return_address) = if A::CALL_PUSHES_RETURN_ADDRESS {
            (word, Location::Saved(-word))
        } else {
            (0, A::LR.map_or(Location::Unknown, Location::Register))
        };
        Self {
            base: A::SP,
            offset,
            is_sp_exact: true,
            return_address,
            saved: [Location::Unchanged; MOST_SAVED],
        }
    }

    pub(crate) fn of_rule<A: Arch>(rule: &Rule, abi: Abi) -> Self {
        let mut saved = [Location::Unknown; MOST_SAVED];
        for (location, &register) in saved.iter_mut().zip(abi.callee_saved(A::ID)) {
            if register == A::FP {
                *location = rule.frame_pointer();
            } else if Some(register) == A::THUMB_FP {
                *location = rule.thumb_frame_pointer();
            }
        }
        let (base, offset) = rule.caller_sp();
        Self {
            base,
            offset,
            is_sp_exact: rule.is_sp_exact(),
            return_address: rule.return_address(),
            saved,
        }
    }
}
