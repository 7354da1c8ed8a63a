//! Values as expressions over what registers and memory held at the start of a path.

use unwind_core::{Arch, Register};

use crate::isa::effect::Reg;

/// What a value is relative to: a register's number for its value at the start, or one of these.
pub(crate) type Root = u8;
/// The word that `State::indirect` points at, once SP has been loaded from it.
pub(crate) const INDIRECT: Root = 64;
/// From here up: SP after an `alloca` or a realignment, which bears no known relation to the rest.
pub(super) const FIRST_OPAQUE: Root = 128;

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) enum Value {
    Unknown,
    /// The link register after a call. No function reads it before writing it.
    Dead,
    Constant(i32),
    /// `root + offset`
    Sum(Root, i32),
    /// `*(root + offset)`, as memory was at the start
    Loaded(Root, i32),
}

impl Value {
    pub(crate) fn is_above(self, other: Self) -> bool {
        matches!((self, other), (Self::Sum(root, offset), Self::Sum(other_root, lower)) if root == other_root && offset > lower)
    }

    pub(crate) fn plus(self, amount: i32) -> Self {
        match self {
            _ if amount == 0 => self,
            Self::Constant(value) => {
                value.checked_add(amount).map_or(Self::Unknown, Self::Constant)
            }
            Self::Sum(root, offset) => {
                offset.checked_add(amount).map_or(Self::Unknown, |sum| Self::Sum(root, sum))
            }
            _ => Self::Unknown,
        }
    }
}

pub(crate) const fn number(register: Register) -> Reg {
    register.number() as Reg
}

pub(crate) fn is_frame_pointer<A: Arch>(root: Root) -> bool {
    root == number(A::FP) || A::THUMB_FP.is_some_and(|r7| root == number(r7))
}

/// The numbers of the general registers.
pub(crate) fn general_registers<A: Arch>() -> core::ops::Range<Reg> {
    0..A::GENERAL_REGISTERS as Reg
}
