//! The integer instructions that make up most compiled code.
//!
//! The full decoder takes twice as long, and an analysis follows hundreds of instructions.
//! A test holds the two to the same results.

use yaxpeax_x86::long_mode::Opcode;

use super::mode::Mode;
use super::operation::{Operation, Place};
use crate::isa::Reader;
use crate::isa::effect::Instruction;

/// A ModRM byte, with the SIB byte and displacement that belong to it.
pub(super) struct ModRm {
    pub(super) length: u8,
    /// The field that holds a register, or more of the opcode.
    field: u8,
    /// The other operand: a register's number, or memory.
    operand: Result<u8, Place>,
}

impl ModRm {
    /// `bytes` start with the ModRM byte. `rex` is the prefix, or 0.
    #[inline(always)]
    pub(super) fn new<M: Mode>(bytes: u64, rex: u8) -> Self {
        let (modrm, sib) = (bytes as u8, (bytes >> 8) as u8);
        let (mode, field, has_sib) = (modrm >> 6, modrm >> 3 & 7, modrm & 7 == 4);
        if mode == 3 {
            return Self { length: 1, field, operand: Ok(modrm & 7 | (rex & 1) << 3) };
        }
        let (base, rest) = if has_sib { (sib & 7, bytes >> 16) } else { (modrm & 7, bytes >> 8) };
        let has_base = mode != 0 || base != 5;
        let (size, offset) = match mode {
            0 if has_base => (0, 0),
            1 => (1, i32::from(rest as i8)),
            _ => (4, rest as i32),
        };
        let has_index = has_sib && (sib >> 3 & 7 != 4 || rex & 2 != 0);
        let place = match (has_base, has_index) {
            (true, false) => Place::Memory(M::register(base | (rex & 1) << 3), offset),
            (_, true) if has_base || sib >= 0x80 => Place::Indexed,
            _ if has_sib => Place::Other,
            _ => Place::Global,
        };
        Self { length: 1 + u8::from(has_sib) + size, field, operand: Err(place) }
    }
}

/// Fails for any other instruction, and near the end of the code.
#[inline(always)]
pub(super) fn decode<M: Mode>(reader: &Reader<'_>, address: u64, out: &mut Instruction) -> bool {
    let bytes = reader.bytes_from(address).first_chunk().copied().map(u128::from_le_bytes);
    let Some(operation) = bytes.and_then(parse::<M>) else { return false };
    if !operation.translate::<M>(reader, address, out)
        && let Place::Whole(to) | Place::Half(to) | Place::Part(to) = operation.first
    {
        out.clobber(to);
    }
    true
}

/// Operations that only destroy their first operand come out as `XOR`, those that write no general
/// register as `CMP`, and most branches as `JZ`.
#[inline(always)]
fn parse<M: Mode>(bytes: u128) -> Option<Operation> {
    use Opcode::{
        ADD, CALL, CMP, JMP, JNZ, JZ, LEA, MOV, MOVSXD, NOP, POP, PUSH, RETURN, SUB, XOR,
    };
    use Place::{Immediate, Other};

    let has_rex = M::IS_LONG && bytes as u8 & 0xf0 == 0x40;
    let (rex, bytes) = if has_rex { (bytes as u8, bytes >> 8) } else { (0, bytes) };
    let is_escaped = bytes as u8 == 0x0f;
    let bytes = if is_escaped { bytes >> 8 } else { bytes };
    let (code, rest) = (bytes as u8, (bytes >> 8) as u64);
    let start = 1 + u8::from(has_rex) + u8::from(is_escaped);

    let word = |number| match rex & 8 {
        0 if M::IS_LONG => Place::Half(M::register(number)),
        _ => Place::Whole(M::register(number)),
    };
    // Without a prefix, the upper four are the second bytes of the lower four.
    let byte = |number| Place::Part(M::register(if has_rex { number } else { number & 3 }));
    let in_opcode = code & 7 | (rex & 1) << 3;
    let (short, long) = (Immediate((rest as i8).into()), Immediate(rest as i32));
    let arithmetic = |number: u8| [ADD, XOR, XOR, XOR, XOR, SUB, XOR, CMP][usize::from(number & 7)];
    let branch = if code & 15 == 5 { JNZ } else { JZ };
    let operation = |opcode, length: u8, first, second| {
        Some(Operation { opcode, length: start + length, first, second, is_narrow: false })
    };

    match (is_escaped, code) {
        (false, 0x50..=0x57) => {
            return operation(PUSH, 0, Place::Whole(M::register(in_opcode)), Other);
        }
        (false, 0x58..=0x5f) => {
            return operation(POP, 0, Place::Whole(M::register(in_opcode)), Other);
        }
        (false, 0x68) => return operation(PUSH, 4, long, Other),
        (false, 0x6a) => return operation(PUSH, 1, short, Other),
        (false, 0x70..=0x7f) => return operation(branch, 1, short, Other),
        (true, 0x80..=0x8f) => return operation(branch, 4, long, Other),
        (false, 0x90) if !has_rex => return operation(NOP, 0, Other, Other),
        (false, 0xa8) => return operation(CMP, 1, Other, Other),
        (false, 0xb8..=0xbf) if rex & 8 == 0 => return operation(MOV, 4, word(in_opcode), long),
        (false, 0xc3) => return operation(RETURN, 0, Other, Other),
        (false, 0xcc) => return operation(Opcode::INT, 0, Other, Other),
        (false, 0xe8) => return operation(CALL, 4, long, Other),
        (false, 0xe9) => return operation(JMP, 4, long, Other),
        (false, 0xeb) => return operation(JMP, 1, short, Other),
        (false, ..0x40) if code & 7 == 5 => {
            return operation(arithmetic(code >> 3), 4, word(M::AX), long);
        }
        _ => {}
    }

    let ModRm { length, field, operand } = ModRm::new::<M>(rest, rex);
    let register = field | (rex & 4) << 1;
    let wide = || operand.map_or_else(|memory| memory, word);
    let narrow = || operand.map_or_else(|memory| memory, byte);
    let pointer =
        || operand.map_or_else(|memory| memory, |number| Place::Whole(M::register(number)));
    let immediate = (bytes >> (8 + 8 * length)) as i32;
    let (short, long) = (Immediate((immediate as i8).into()), Immediate(immediate));
    let (opcode, immediate_length, first, second) = match (is_escaped, code, field) {
        (false, ..0x40, _) => match code & 7 {
            0 => (arithmetic(code >> 3), 0, narrow(), Other),
            1 => (arithmetic(code >> 3), 0, wide(), word(register)),
            2 => (arithmetic(code >> 3), 0, byte(register), Other),
            3 => (arithmetic(code >> 3), 0, word(register), wide()),
            _ => return None,
        },
        (false, 0x63, _) => (MOVSXD, 0, word(register), wide()),
        (false, 0x80, _) => (arithmetic(field), 1, narrow(), short),
        (false, 0x81, _) => (arithmetic(field), 4, wide(), long),
        (false, 0x83, _) => (arithmetic(field), 1, wide(), short),
        (false, 0x84 | 0x85, _) => (CMP, 0, Other, Other),
        (false, 0x88, _) => (MOV, 0, narrow(), Other),
        (false, 0x89, _) => (MOV, 0, wide(), word(register)),
        (false, 0x8b, _) => (MOV, 0, word(register), wide()),
        (false, 0x8d, _) => (LEA, 0, word(register), operand.err()?),
        (false, 0xc1, _) => (XOR, 1, wide(), Other),
        (false, 0xc6, 0) => (MOV, 1, narrow(), short),
        (false, 0xc7, 0) => (MOV, 4, wide(), long),
        (false, 0xd1 | 0xd3, _) | (false, 0xf7, 2 | 3) | (false, 0xff, 0 | 1) => {
            (XOR, 0, wide(), Other)
        }
        (false, 0xf6, 0) => (CMP, 1, Other, Other),
        (false, 0xf7, 0) => (CMP, 4, Other, Other),
        (false, 0xff, 2) => (CALL, 0, Other, Other),
        (false, 0xff, 4) => (JMP, 0, pointer(), Other),
        (false, 0xff, 6) => (PUSH, 0, operand.err()?, Other),
        // Moves between memory and vector registers.
        (true, 0x10 | 0x11 | 0x28 | 0x29, _) => (CMP, 0, Other, Other),
        (true, 0x1f, _) => (NOP, 0, Other, Other),
        (true, 0x40..=0x4f | 0xaf | 0xb6 | 0xb7 | 0xbe | 0xbf, _) => {
            (XOR, 0, word(register), Other)
        }
        (true, 0x90..=0x9f, _) => (XOR, 0, narrow(), Other),
        _ => return None,
    };
    operation(opcode, length + immediate_length, first, second)
}

#[cfg(test)]
mod tests {
    use unwind_core::Code;

    use super::super::mode::Long;
    use super::*;

    #[test]
    fn agrees_with_the_full_decoder() {
        let (mut seed, mut taken) = (1_u128, 0);
        let prefixes = [&[][..], &[0x40], &[0x41], &[0x42], &[0x44], &[0x48], &[0x4f]];
        for (prefix, escape) in prefixes.iter().flat_map(|rex| [(*rex, &[][..]), (*rex, &[0x0f])]) {
            for opcode_and_modrm in 0..=u16::MAX {
                seed = seed.wrapping_mul(0x2360_ed05_1fc6_5da4_4385_df64_9fcc_f645).wrapping_add(1);
                let bytes =
                    [prefix, escape, &opcode_and_modrm.to_le_bytes(), &seed.to_be_bytes()].concat();
                let reader = Reader::new(&Code::module(0x1000..0x2000).with_bytes(&bytes));
                let (mut common, mut general) = (Instruction::new(0), Instruction::new(0));
                if decode::<Long>(&reader, 0x1000, &mut common) {
                    super::super::general::decode::<Long>(&reader, 0x1000, &mut general);
                    assert_eq!(common, general, "{bytes:02x?}");
                    taken += 1;
                }
            }
        }
        assert!(taken > 250_000, "{taken}");
    }
}
