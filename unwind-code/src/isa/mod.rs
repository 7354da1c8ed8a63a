//! Each instruction set only translates its instructions into [`effect`]s.
//!
//! The ARM sets are decoded here, by class: the decoder crates that need no allocator lack their
//! floating-point and vector instructions, or panic on some words.

// Each instruction set uses only some of the effects.
#![cfg_attr(not(all(feature = "arm", feature = "aarch64")), allow(dead_code, unused_variables))]

#[cfg(feature = "aarch64")]
mod aarch64;
#[cfg(feature = "arm")]
mod arm;
pub(crate) mod effect;
#[cfg(all(test, feature = "aarch64", feature = "arm", feature = "x86-64"))]
mod oracle;
#[cfg(feature = "x86-64")]
mod x86_64;

use effect::Instruction;
use unwind_core::{Arch, Architecture, Code};

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) enum Isa {
    X86_64,
    Aarch64,
    A32,
    Thumb,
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
            _ => None,
        }
    }

    /// Instructions start at multiples of this.
    pub(crate) fn alignment(self) -> u64 {
        match self {
            Self::X86_64 => 1,
            Self::Thumb => 2,
            Self::Aarch64 | Self::A32 => 4,
        }
    }

    pub(crate) fn is_arm(self) -> bool {
        matches!(self, Self::A32 | Self::Thumb)
    }
}

/// The instructions of one stretch of code.
#[derive(Clone, Copy)]
pub(crate) struct Reader<'a> {
    start: u64,
    bytes: &'a [u8],
}

impl<'a> Reader<'a> {
    pub(crate) fn new(code: &Code<'a>) -> Self {
        let start = code.range().start;
        Self { start, bytes: code.bytes_from(start) }
    }

    pub(crate) fn start(&self) -> u64 {
        self.start
    }

    #[inline]
    pub(crate) fn bytes_from(&self, address: u64) -> &'a [u8] {
        let offset = usize::try_from(address.wrapping_sub(self.start));
        offset.ok().and_then(|offset| self.bytes.get(offset..)).unwrap_or(&[])
    }

    pub(crate) fn holds(&self, address: u64) -> bool {
        !self.bytes_from(address).is_empty()
    }

    #[inline]
    pub(crate) fn halfword(&self, address: u64) -> Option<u16> {
        self.bytes_from(address).first_chunk().copied().map(u16::from_le_bytes)
    }

    #[inline]
    pub(crate) fn word(&self, address: u64) -> Option<u32> {
        self.bytes_from(address).first_chunk().copied().map(u32::from_le_bytes)
    }

    /// The instruction at `address`, if the bytes there are one.
    #[inline]
    pub(crate) fn decode(&self, isa: Isa, address: u64) -> Option<Instruction> {
        let mut instruction = Instruction::new(0);
        self.decode_into(isa, address, &mut instruction).then_some(instruction)
    }

    /// The same for loops, where moving an instruction would cost as much as decoding it.
    #[inline(never)]
    pub(crate) fn decode_into(&self, isa: Isa, address: u64, out: &mut Instruction) -> bool {
        let decoded = match isa {
            #[cfg(feature = "x86-64")]
            Isa::X86_64 => return x86_64::decode(self, address, out),
            #[cfg(feature = "aarch64")]
            Isa::Aarch64 => aarch64::decode(self, address),
            #[cfg(feature = "arm")]
            Isa::A32 => arm::a32::decode(self, address),
            #[cfg(feature = "arm")]
            Isa::Thumb => arm::thumb::decode(self, address),
            #[allow(unreachable_patterns)]
            _ => None,
        };
        decoded.map(|instruction| *out = instruction).is_some()
    }

    /// Whether the bytes at `address` look like this kind of instruction. It is a cheap filter for
    /// scanning backward, which does not know where instructions start.
    #[inline(always)]
    pub(crate) fn looks_like(&self, pattern: Pattern, isa: Isa, address: u64) -> bool {
        let word = || self.word(address).unwrap_or(0);
        match (isa, pattern) {
            #[cfg(feature = "x86-64")]
            (Isa::X86_64, Pattern::OpensFrame) => x86_64::may_open_frame(self.bytes_from(address)),
            #[cfg(feature = "x86-64")]
            (Isa::X86_64, Pattern::NamesClone) => x86_64::names_clone(self.bytes_from(address)),
            #[cfg(feature = "aarch64")]
            (Isa::Aarch64, Pattern::OpensFrame) => aarch64::may_open_frame(word()),
            #[cfg(feature = "aarch64")]
            (Isa::Aarch64, Pattern::NamesClone) => aarch64::names_clone(word()),
            #[cfg(feature = "arm")]
            (Isa::A32, Pattern::OpensFrame) => arm::a32::may_open_frame(word()),
            #[cfg(feature = "arm")]
            (Isa::A32, Pattern::NamesClone) => arm::a32::names_clone(word()),
            #[cfg(feature = "arm")]
            (Isa::Thumb, Pattern::OpensFrame) => {
                arm::thumb::may_open_frame(word() as u16, (word() >> 16) as u16)
            }
            #[cfg(feature = "arm")]
            (Isa::Thumb, Pattern::NamesClone) => {
                arm::thumb::names_clone(word() as u16, (word() >> 16) as u16)
            }
            #[allow(unreachable_patterns)]
            _ => false,
        }
    }
}

#[derive(Clone, Copy)]
pub(crate) enum Pattern {
    /// The first instruction of a prologue to move SP.
    OpensFrame,
    /// It loads the number of the system call that starts a thread.
    NamesClone,
}
