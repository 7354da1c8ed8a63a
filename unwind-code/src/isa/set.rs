//! The list of instruction sets, and their plain properties.

use unwind_core::{Arch, Architecture};

use crate::isa::effect::Reg;

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) enum Isa {
    X86_64,
    Aarch64,
    A32,
    Thumb,
    I686,
    Riscv64,
    Riscv32,
}

impl Isa {
    /// The instruction set, if its feature is on.
    pub(crate) fn of<A: Arch>(thumb: bool) -> Option<Self> {
        match A::ID {
            Architecture::X86_64 if cfg!(feature = "x86-64") => Some(Self::X86_64),
            Architecture::Aarch64 if cfg!(feature = "aarch64") => Some(Self::Aarch64),
            Architecture::Arm if cfg!(feature = "arm") => {
                Some(if thumb { Self::Thumb } else { Self::A32 })
            }
            Architecture::I686 if cfg!(feature = "i686") => Some(Self::I686),
            Architecture::Riscv64 if cfg!(feature = "riscv") => Some(Self::Riscv64),
            Architecture::Riscv32 if cfg!(feature = "riscv") => Some(Self::Riscv32),
            _ => None,
        }
    }

    /// Instructions start at multiples of this.
    pub(crate) fn alignment(self) -> u64 {
        match self {
            Self::X86_64 | Self::I686 => 1,
            Self::Thumb | Self::Riscv64 | Self::Riscv32 => 2,
            Self::Aarch64 | Self::A32 => 4,
        }
    }

    pub(crate) fn stack_pointer(self) -> Reg {
        match self {
            Self::X86_64 => 7,
            Self::I686 => 4,
            Self::Riscv64 | Self::Riscv32 => 2,
            Self::Aarch64 => 31,
            Self::A32 | Self::Thumb => 13,
        }
    }

    /// Whether calls may pass arguments by pushing them, so that SP moves in a function's body.
    pub(crate) fn pushes_arguments(self) -> bool {
        matches!(self, Self::X86_64 | Self::I686)
    }

    /// Whether this is a set of 32-bit ARM. Those have conditional instructions of every kind, and
    /// their compilers put literals and jump tables among the code.
    pub(crate) fn is_arm(self) -> bool {
        matches!(self, Self::A32 | Self::Thumb)
    }
}
