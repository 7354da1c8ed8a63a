//! The instructions with a VEX or EVEX prefix. All are laid out alike, and few write a general register.

use super::encoding::{Encoding, ModRm};
use super::mode::Mode;
use crate::isa::effect::Instruction;

pub(super) fn decode<M: Mode>(encoding: &Encoding) -> Option<Instruction> {
    let &Encoding { prefixes, rex: 0, is_escaped: false, code, start, rest } = encoding else {
        return None;
    };
    if prefixes.is_narrow || prefixes.repeat != 0 {
        return None;
    }
    // The high bits of the first byte extend the register numbers. They are stored inverted, and so is
    // a third register. The lowest two bits beside that one stand for the prefixes 66, f3 and f2.
    let [first, second, ..] = rest.to_le_bytes();
    let (skipped, extension, map, more) = match code {
        0xc5 => (1, !first & 0x80, 1, first),
        0xc4 if matches!(first & 0x1f, 1..=3) => (2, !first, first & 0x1f, second),
        0x62 if matches!(first & 0xf, 1..=3 | 5 | 6) && second & 4 != 0 => {
            (3, !first, first & 0xf, second)
        }
        _ => return None,
    };
    let (opcode, rest) = ((rest >> (8 * skipped)) as u8, (rest >> (8 * skipped + 8)) as u64);
    let length = start + skipped + 1;
    // `vzeroupper` and `vzeroall`
    if (map, opcode) == (1, 0x77) {
        return Some(Instruction::new(length));
    }
    let modrm = ModRm::new::<M>(rest, extension >> 5 & 1);
    let has_immediate = matches!((map, opcode), (3, _) | (1, 0x70..=0x73 | 0xc2 | 0xc4..=0xc6));
    let mut out = Instruction::new(length + modrm.length + u8::from(has_immediate));
    let (named, third) = (M::register(modrm.field | extension >> 4 & 8), M::register(!more >> 3));
    match (map, opcode, more & 3) {
        // Conversions to an integer, `vpextrw`, `kmov` and the gathering of sign bits.
        (1 | 5, 0x2c | 0x2d | 0x78 | 0x79, 2..) | (1, 0x50 | 0x93 | 0xc5 | 0xd7, _) => {
            out.clobber(named)
        }
        // `vmovd` and the extractions, where they do not go to memory.
        (1 | 5, 0x7e, 1) | (3, 0x14..=0x17, _) => {
            modrm.operand.into_iter().for_each(|number| out.clobber(M::register(number)));
        }
        // The comparisons of strings that give an index.
        (3, 0x61 | 0x63, _) => out.clobber(M::CX),
        // Integer instructions: `blsr` and its kin, `mulx`, and all others.
        (2, 0xf3, _) => out.clobber(third),
        (2, 0xf6, _) => [named, third].into_iter().for_each(|register| out.clobber(register)),
        (2, 0xe0.., _) | (3, 0xf0, _) => out.clobber(named),
        _ => {}
    }
    Some(out)
}
