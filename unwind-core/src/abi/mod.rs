//! Calling conventions: what code on one architecture promises its callers on one kind of system.

mod apple;
mod convention;
mod system_v;
mod windows;

use self::convention::Convention;
use crate::{Architecture, Register, Rule};

/// The calling convention that some [`Code`](crate::Code) keeps.
///
/// It belongs to the code and not to the process, because one process can hold two: Wine runs
/// Windows libraries beside those of Linux.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Hash)]
#[non_exhaustive]
pub enum Abi {
    /// That of Linux and the other ELF systems: System V on x86-64, and the AAPCS on ARM and
    /// AArch64.
    #[default]
    SystemV,
    /// That of Windows.
    Windows,
    /// That of macOS and Apple's other systems.
    Apple,
}

impl Abi {
    /// Every ABI that this version knows.
    pub const ALL: &'static [Self] = &[Self::SystemV, Self::Windows, Self::Apple];

    #[inline(always)]
    const fn on(self, architecture: Architecture) -> Convention {
        match self {
            Self::SystemV => system_v::on(architecture),
            Self::Windows => windows::on(architecture),
            Self::Apple => apple::on(architecture),
        }
    }

    /// The general registers, SP aside, that a function must preserve for its caller.
    #[inline]
    pub const fn callee_saved(self, architecture: Architecture) -> &'static [Register] {
        self.on(architecture).callee_saved
    }

    /// How many bytes below SP a function may use, because signals and exceptions leave them alone.
    #[inline]
    pub const fn red_zone(self, architecture: Architecture) -> u64 {
        self.on(architecture).red_zone
    }

    /// The rule for a function whose frame pointer points at its frame record, if the ABI has one
    /// layout for such records.
    #[inline]
    pub const fn frame_record(self, architecture: Architecture) -> Option<Rule> {
        self.on(architecture).frame_record
    }

    /// The bits of an AArch64 return address that hold a signature, if the system fixes them.
    ///
    /// On Linux they depend on how the kernel was built.
    #[inline]
    pub const fn pointer_auth_mask(self) -> Option<u64> {
        match self {
            Self::Apple => Some(apple::SIGNATURE_BITS),
            Self::SystemV | Self::Windows => None,
        }
    }
}
