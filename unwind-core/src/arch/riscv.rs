//! RISC-V, in both widths.

use crate::arch::contract::Details;
use crate::{Arch, Architecture, Register};

macro_rules! riscv {
    ($type:ident, $name:literal, $word:literal) => {
        #[doc = concat!($name, ". Registers 0–31 are x0–x31, and 32 is pc.")]
        #[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Hash)]
        pub struct $type;

        impl Arch for $type {
            const ID: Architecture = Architecture::$type;
            const WORD: u64 = $word;
            const PC: Register = Register::new(32);
            const SP: Register = Register::new(2);
            const FP: Register = Register::new(8);
            const THUMB_FP: Option<Register> = None;
            const LR: Option<Register> = Some(Register::new(1));
            const GENERAL_REGISTERS: u16 = 32;
            const CALL_PUSHES_RETURN_ADDRESS: bool = false;
            const HAS_THUMB: bool = false;
        }

        impl Details for $type {
            const NAME: &'static str = $name;
            const REGISTER_NAMES: &'static str = "zero ra sp gp tp t0 t1 t2 s0 s1 a0 a1 a2 a3 a4 a5 \
                a6 a7 s2 s3 s4 s5 s6 s7 s8 s9 s10 s11 t3 t4 t5 t6 pc";
            type Values = [u64; 33];
            const ZEROED: Self::Values = [0; 33];
            const ADDRESS_MASK: u64 = u64::MAX >> (64 - 8 * $word);
            const INSTRUCTION_SHIFT: u32 = 1;

            fn is_aligned(address: u64, _: bool) -> bool {
                address.is_multiple_of(2)
            }

            fn ends_with_call(code: &[u8], _: bool) -> bool {
                ends_with_call(code, $word == 4)
            }

            fn direct_call_target(code: &[u8], end: u64, _: bool) -> Option<u64> {
                let distance = distance_from_end(code, $word == 4)?;
                Some(end.wrapping_add_signed(distance) & Self::ADDRESS_MASK)
            }
        }
    };
}

riscv!(Riscv64, "RISC-V 64", 8);
riscv!(Riscv32, "RISC-V 32", 4);

const JAL: u32 = 0x6f;
const JALR: u32 = 0x67;
const AUIPC: u32 = 0x17;

fn last_word(code: &[u8]) -> u32 {
    code.last_chunk().map_or(0, |bytes| u32::from_le_bytes(*bytes))
}

fn last_half(code: &[u8]) -> u16 {
    code.last_chunk().map_or(0, |bytes| u16::from_le_bytes(*bytes))
}

/// Whether it has this opcode, and links to ra. The routines of `-msave-restore` are called through t0.
fn links(word: u32, opcode: u32) -> bool {
    word & 0x7f == opcode && matches!(word >> 7 & 31, 1 | 5)
}

/// Only the 32-bit set has `c.jal`.
fn is_compressed_jal(half: u16, is_narrow: bool) -> bool {
    is_narrow && half & 0xe003 == 0x2001
}

fn ends_with_call(code: &[u8], is_narrow: bool) -> bool {
    let (word, half) = (last_word(code), last_half(code));
    let is_compressed_jalr = half & 0xf07f == 0x9002 && half != 0x9002;
    links(word, JAL)
        || links(word, JALR)
        || is_compressed_jalr
        || is_compressed_jal(half, is_narrow)
}

/// `None` also if the bytes could be either of two calls.
fn distance_from_end(code: &[u8], is_narrow: bool) -> Option<i64> {
    let (word, half) = (last_word(code), last_half(code));
    let signed = |bits: u32, width: u32| i64::from((bits << (32 - width)) as i32 >> (32 - width));
    let upper = last_word(code.get(..code.len().saturating_sub(4))?);
    if links(word, JALR) && upper & 0x7f == AUIPC && upper >> 7 & 31 == word >> 15 & 31 {
        return Some(signed(upper & !0xfff, 32) + signed(word >> 20, 12) - 8);
    }
    let is_ambiguous = ends_with_call(&half.to_le_bytes(), is_narrow);
    let bits = word >> 11 & 1 << 20 | word >> 20 & 0x7fe | word >> 9 & 0x800 | word & 0xf_f000;
    (links(word, JAL) && !is_ambiguous).then(|| signed(bits, 21) - 4)
}
