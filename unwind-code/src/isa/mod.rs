//! From bytes to effects. Each instruction set has a folder, and only translates its instructions
//! into the few [`effect`]s that matter to a frame.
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
mod position;
mod reader;
mod set;
#[cfg(feature = "x86-64")]
mod x86_64;

use self::effect::Instruction;

pub(crate) use self::position::Position;
pub(crate) use self::reader::Reader;
pub(crate) use self::set::Isa;

impl Reader<'_> {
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

    /// Whether the bytes at `address` could be the first instruction of a prologue to move SP. It
    /// is a cheap filter for scanning backward, which does not know where instructions start.
    #[inline(always)]
    pub(crate) fn may_open_frame(&self, isa: Isa, address: u64) -> bool {
        let word = || self.word(address).unwrap_or(0);
        match isa {
            #[cfg(feature = "x86-64")]
            Isa::X86_64 => x86_64::may_open_frame(self.bytes_from(address)),
            #[cfg(feature = "aarch64")]
            Isa::Aarch64 => aarch64::may_open_frame(word()),
            #[cfg(feature = "arm")]
            Isa::A32 => arm::a32::may_open_frame(word()),
            #[cfg(feature = "arm")]
            Isa::Thumb => arm::thumb::may_open_frame(word() as u16, (word() >> 16) as u16),
            #[allow(unreachable_patterns)]
            _ => false,
        }
    }
}
