//! The vector instructions that the full decoder lacks, which are some of AVX-512's.
//!
//! All instructions with a VEX or EVEX prefix are laid out alike, and few write a general register.

use super::common::ModRm;
use super::mode::Mode;
use crate::isa::effect::Instruction;

pub(super) fn decode<M: Mode>(bytes: &[u8]) -> Option<Instruction> {
    // The high bits of the first byte extend the register numbers, and are stored inverted.
    let (prefix_length, extension, map) = match *bytes {
        [0xc5, first, ..] => (2, !first & 0x80, 1),
        [0xc4, first, ..] if matches!(first & 0x1f, 1..=3) => (3, !first, first & 0x1f),
        [0x62, first, second, ..] if matches!(first & 0xf, 1..=3 | 5 | 6) && second & 4 != 0 => {
            (4, !first, first & 0xf)
        }
        _ => return None,
    };
    let &[opcode, modrm, ref operand @ ..] = bytes.get(usize::from(prefix_length)..)? else {
        return None;
    };
    let has_immediate = matches!((map, opcode), (3, _) | (1, 0x70..=0x73 | 0xc2 | 0xc4..=0xc6));
    let sib = operand.first().copied().unwrap_or(0);
    let operand_length =
        ModRm::new::<M>(u64::from_le_bytes([modrm, sib, 0, 0, 0, 0, 0, 0]), 0).length;
    let mut out = Instruction::new(prefix_length + 1 + operand_length + u8::from(has_immediate));
    match (map, opcode) {
        // Conversions to an integer, `vpextrw`, `kmov` and the gathering of sign bits.
        (1 | 5, 0x2c | 0x2d | 0x78 | 0x79) | (1, 0x50 | 0x93 | 0xc5 | 0xd7) => {
            out.clobber(M::register(modrm >> 3 & 7 | extension >> 4 & 8));
        }
        // `vmovd` and the extractions, where they do not go to memory.
        (1 | 5, 0x7e) | (3, 0x14..=0x17) if modrm >> 6 == 3 => {
            out.clobber(M::register(modrm & 7 | extension >> 2 & 8));
        }
        // The integer instructions with these prefixes are the full decoder's.
        (2, 0xe0..) | (3, 0xf0..) => return None,
        _ => {}
    }
    Some(out)
}
