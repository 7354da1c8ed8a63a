//! From bytes to effects. Each instruction set has a folder, and only translates its instructions
//! into the few [`effect`]s that matter to a frame.
//!
//! The ARM sets are decoded here, by class: the decoder crates that need no allocator lack their
//! floating-point and vector instructions, or panic on some words.

// Each instruction set uses only some of the effects.
#![cfg_attr(
    not(all(
        feature = "arm",
        feature = "aarch64",
        feature = "i686",
        feature = "riscv",
        feature = "x86-64"
    )),
    allow(dead_code, unused_variables)
)]

#[cfg(feature = "aarch64")]
mod aarch64;
#[cfg(feature = "arm")]
mod arm;
pub(crate) mod effect;
#[cfg(all(test, feature = "aarch64", feature = "arm", feature = "i686", feature = "x86-64"))]
mod oracle;
mod position;
mod reader;
#[cfg(feature = "riscv")]
pub(crate) mod riscv;
mod set;
#[cfg(any(feature = "x86-64", feature = "i686"))]
mod x86;

use unwind_core::{Arch, Code};

use self::effect::Instruction;

pub(crate) use self::position::Position;
pub(crate) use self::reader::Reader;
pub(crate) use self::set::Isa;

/// Only the code for `A` refers to its decoder, so a program links no other.
fn decode_for<A: Arch>(reader: &Reader<'_>, isa: Isa, address: u64, out: &mut Instruction) -> bool {
    let decoded = match A::ID {
        #[cfg(feature = "x86-64")]
        unwind_core::Architecture::X86_64 => return x86::decode(reader, address, out),
        #[cfg(feature = "aarch64")]
        unwind_core::Architecture::Aarch64 => aarch64::decode(reader, address),
        #[cfg(feature = "arm")]
        unwind_core::Architecture::Arm if isa == Isa::Thumb => arm::thumb::decode(reader, address),
        #[cfg(feature = "arm")]
        unwind_core::Architecture::Arm => arm::a32::decode(reader, address),
        #[cfg(feature = "i686")]
        unwind_core::Architecture::I686 => return x86::decode_narrow(reader, address, out),
        #[cfg(feature = "riscv")]
        unwind_core::Architecture::Riscv64 | unwind_core::Architecture::Riscv32 => {
            riscv::decode(reader, address, A::WORD as u32)
        }
        _ => None,
    };
    decoded.map(|instruction| *out = instruction).is_some()
}

impl<'a> Reader<'a> {
    pub(crate) fn new<A: Arch>(code: &Code<'a>) -> Self {
        Self::with_decoder(code, decode_for::<A>)
    }

    #[cfg(test)]
    pub(crate) fn of(isa: Isa, code: &Code<'a>) -> Self {
        use unwind_core::{Aarch64, Arm, I686, Riscv32, Riscv64, X86_64};
        match isa {
            Isa::X86_64 => Self::new::<X86_64>(code),
            Isa::Aarch64 => Self::new::<Aarch64>(code),
            Isa::A32 | Isa::Thumb => Self::new::<Arm>(code),
            Isa::I686 => Self::new::<I686>(code),
            Isa::Riscv64 => Self::new::<Riscv64>(code),
            Isa::Riscv32 => Self::new::<Riscv32>(code),
        }
    }

    /// The instruction at `address`, if the bytes there are one.
    #[inline]
    pub(crate) fn decode(&self, isa: Isa, address: u64) -> Option<Instruction> {
        let mut instruction = Instruction::new(0);
        self.decode_into(isa, address, &mut instruction).then_some(instruction)
    }

    /// The first address from `address` on that holds no padding, within the largest alignment
    /// that compilers ask for.
    pub(crate) fn skip_padding(&self, isa: Isa, mut address: u64) -> u64 {
        let (limit, mut next) = (address.saturating_add(64), Instruction::new(0));
        while address < limit && self.decode_into(isa, address, &mut next) && next.is_padding {
            address = address.saturating_add(next.length.into());
        }
        address
    }

    /// Whether the instruction at `address` is one with which functions start, to mark themselves as
    /// the targets of calls or to sign their return addresses. On x86-64, landing pads have it too.
    pub(crate) fn is_marked_as_entry(&self, isa: Isa, address: u64) -> bool {
        match (isa, self.word(address)) {
            (Isa::X86_64, Some(word)) => word == 0xfa1e_0ff3,
            (Isa::I686, Some(word)) => word == 0xfb1e_0ff3,
            (Isa::Aarch64, Some(word)) => matches!(word, 0xd503_245f | 0xd503_233f | 0xd503_237f),
            _ => false,
        }
    }

    /// Whether a prologue may start at the instruction at `address`, or after such a mark.
    pub(crate) fn opens_frame(&self, isa: Isa, address: u64) -> bool {
        let mark = if self.is_marked_as_entry(isa, address) { 4 } else { 0 };
        self.may_open_frame(isa, address.wrapping_add(mark))
    }

    /// Whether the bytes at `address` could be the first instruction of a prologue to move SP. It
    /// is a cheap filter for scanning backward, which does not know where instructions start.
    #[inline(always)]
    pub(crate) fn may_open_frame(&self, isa: Isa, address: u64) -> bool {
        let word = || self.word(address).unwrap_or(0);
        match isa {
            #[cfg(feature = "x86-64")]
            Isa::X86_64 => x86::may_open_frame(self.bytes_from(address)),
            #[cfg(feature = "aarch64")]
            Isa::Aarch64 => aarch64::may_open_frame(word()),
            #[cfg(feature = "arm")]
            Isa::A32 => arm::a32::may_open_frame(word()),
            #[cfg(feature = "arm")]
            Isa::Thumb => arm::thumb::may_open_frame(word() as u16, (word() >> 16) as u16),
            #[cfg(feature = "i686")]
            Isa::I686 => x86::narrow::may_open_frame(self.bytes_from(address)),
            #[cfg(feature = "riscv")]
            Isa::Riscv64 | Isa::Riscv32 => riscv::may_open_frame(word()),
            #[allow(unreachable_patterns)]
            _ => false,
        }
    }
}
