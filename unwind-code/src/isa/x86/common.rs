//! The integer instructions that make up most compiled code, and all that can matter to a frame.

use super::encoding::{Encoding, ModRm};
use super::mode::Mode;
use super::operation::{Kind, Operation, Place};

/// `None` for any other instruction.
#[inline(always)]
pub(super) fn parse<M: Mode>(encoding: &Encoding) -> Option<Operation> {
    use Kind::*;
    use Place::{Immediate, Other};

    let &Encoding { prefixes, rex, is_escaped, code, start, rest } = encoding;
    let (word, byte) = (|it| encoding.word::<M>(it), |it| encoding.byte::<M>(it));
    let pointer = |it| encoding.pointer::<M>(it);
    let (short, (long_length, long)) = (Immediate((rest as i8).into()), encoding.immediate(0));
    let arithmetic = |number: u8| match number & 7 {
        0 => Add,
        5 => Subtract,
        7 => Compare,
        _ => Overwrite,
    };
    let branch = if code & 15 == 5 { BranchIfNotZero } else { Branch };
    let operation = |kind, length: u8, first, second| {
        Some(Operation {
            kind,
            length: start + length,
            first,
            second,
            is_narrow: prefixes.is_narrow,
        })
    };

    match (is_escaped, code) {
        (false, 0x50..=0x57) => return operation(Push, 0, pointer(encoding.in_opcode()), Other),
        (false, 0x58..=0x5f) => return operation(Pop, 0, pointer(encoding.in_opcode()), Other),
        (false, 0x68) => return operation(Push, long_length, long, Other),
        (false, 0x6a) => return operation(Push, 1, short, Other),
        (false, 0x70..=0x7f) => return operation(branch, 1, short, Other),
        // Processors differ in what they make of a distance of 16 bits.
        (true, 0x80..=0x8f) | (false, 0xe8 | 0xe9) if prefixes.is_narrow => return None,
        (true, 0x80..=0x8f) => return operation(branch, 4, long, Other),
        (false, 0x90) if rex & 1 == 0 => return operation(Nothing, 0, Other, Other),
        (false, 0xa8) => return operation(Compare, 1, Other, Other),
        (false, 0xb8..=0xbf) if rex & 8 == 0 => {
            return operation(Move, long_length, word(encoding.in_opcode()), long);
        }
        (false, 0xb8..=0xbf) => {
            let value = i32::try_from(rest as i64).map_or(Other, Immediate);
            return operation(Move, 8, word(encoding.in_opcode()), value);
        }
        (false, 0xc2) => return operation(Return, 2, Immediate((rest as u16).into()), Other),
        (false, 0xc3) => return operation(Return, 0, Other, Other),
        (false, 0xc9) => return operation(Leave, 0, Other, Other),
        (false, 0xcc) => return operation(Stop, 0, Other, Other),
        (false, 0xe8) => return operation(Call, 4, long, Other),
        (false, 0xe9) => return operation(Jump, 4, long, Other),
        (false, 0xeb) => return operation(Jump, 1, short, Other),
        (false, ..0x40) if code & 7 == 4 => {
            return operation(arithmetic(code >> 3), 1, byte(0), short);
        }
        (false, ..0x40) if code & 7 == 5 => {
            return operation(arithmetic(code >> 3), long_length, word(0), long);
        }
        _ => {}
    }

    let ModRm { length, field, operand } = encoding.modrm::<M>();
    let register = field | (rex & 4) << 1;
    let wide = || operand.map_or_else(|memory| memory, word);
    let narrow = || operand.map_or_else(|memory| memory, byte);
    let address = || operand.map_or_else(|memory| memory, pointer);
    let (_, long) = encoding.immediate(length);
    let short = Immediate(((rest >> (8 * length)) as i8).into());
    let (kind, immediate_length, first, second) = match (is_escaped, code, field) {
        (false, ..0x40, _) => match code & 7 {
            0 => (arithmetic(code >> 3), 0, narrow(), Other),
            1 => (arithmetic(code >> 3), 0, wide(), word(register)),
            2 => (arithmetic(code >> 3), 0, byte(register), Other),
            3 => (arithmetic(code >> 3), 0, word(register), wide()),
            _ => return None,
        },
        (false, 0x63, _) => (MoveExtended, 0, word(register), wide()),
        (false, 0x80, _) => (arithmetic(field), 1, narrow(), short),
        (false, 0x81, _) => (arithmetic(field), long_length, wide(), long),
        (false, 0x83, _) => (arithmetic(field), 1, wide(), short),
        (false, 0x84 | 0x85, _) => (Compare, 0, Other, Other),
        (false, 0x88, _) => (Move, 0, narrow(), Other),
        (false, 0x89, _) => (Move, 0, wide(), word(register)),
        (false, 0x8a, _) => (Move, 0, byte(register), narrow()),
        (false, 0x8b, _) => (Move, 0, word(register), wide()),
        (false, 0x8d, _) => (LoadAddress, 0, word(register), operand.err()?),
        (false, 0x8f, 0) => (Pop, 0, address(), Other),
        (false, 0xc1, _) => (Overwrite, 1, wide(), Other),
        (false, 0xc6, 0) => (Move, 1, narrow(), short),
        (false, 0xc7, 0) => (Move, long_length, wide(), long),
        (false, 0xd1 | 0xd3, _) | (false, 0xf7, 2 | 3) | (false, 0xff, 0 | 1) => {
            (Overwrite, 0, wide(), Other)
        }
        (false, 0xf6, 0 | 1) => (Compare, 1, Other, Other),
        (false, 0xf7, 0 | 1) => (Compare, long_length, Other, Other),
        (false, 0xff, 2) => (Call, 0, Other, Other),
        (false, 0xff, 4) => (Jump, 0, address(), Other),
        (false, 0xff, 6) => (Push, 0, address(), Other),
        // Moves between memory and vector registers.
        (true, 0x10 | 0x11 | 0x28 | 0x29, _) => (Compare, 0, Other, Other),
        (true, 0x1f, _) => (Nothing, 0, Other, Other),
        (true, 0x40..=0x4f | 0xaf | 0xb6 | 0xb7 | 0xbe | 0xbf, _) => {
            (Overwrite, 0, word(register), Other)
        }
        (true, 0x90..=0x9f, _) => (Overwrite, 0, narrow(), Other),
        _ => return None,
    };
    operation(kind, length + immediate_length, first, second)
}
