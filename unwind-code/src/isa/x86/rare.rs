//! All other instructions without a vector prefix. Of most, only the length and the general
//! registers that they overwrite matter.

use super::encoding::{Encoding, ModRm};
use super::mode::Mode;
use super::operation::{Kind, Operation, Place};
use crate::isa::effect::{Reg, RegSet};

/// The operation, and the registers that it overwrites beside its first operand.
pub(super) fn parse<M: Mode>(encoding: &Encoding) -> Option<(Operation, RegSet)> {
    let &Encoding { prefixes, start, .. } = encoding;
    let (kind, length, first, written) = match special(encoding) {
        Some((kind, length, first)) => (kind, length, first, 0),
        None => {
            let (length, written) =
                without_modrm::<M>(encoding).or_else(|| with_modrm::<M>(encoding))?;
            (Kind::Overwrite, length, Place::Other, written)
        }
    };
    let (length, second, is_narrow) = (start + length, Place::Other, prefixes.is_narrow);
    Some((Operation { kind, length, first, second, is_narrow }, written))
}

/// Those that move SP or leave the straight line. The length is that after the opcode.
fn special(encoding: &Encoding) -> Option<(Kind, u8, Place)> {
    let (next, short) = (encoding.rest as u8, Place::Immediate((encoding.rest as i8).into()));
    let modrm = encoding.modrm::<super::mode::Long>();
    let stop = |length| (Kind::Stop, length, Place::Other);
    Some(match (encoding.is_escaped, encoding.code) {
        // The flags, and fs and gs.
        (false, 0x9c) | (true, 0xa0 | 0xa8) => (Kind::Push, 0, Place::Other),
        (false, 0x9d) | (true, 0xa1 | 0xa9) => (Kind::Pop, 0, Place::Other),
        (false, 0xc7) if next == 0xf8 => {
            let (length, distance) = encoding.immediate(1);
            (Kind::BeginTransaction, 1 + length, distance)
        }
        (false, 0xe0..=0xe2) => (Kind::Loop, 1, short),
        (false, 0xe3) => (Kind::Branch, 1, short),
        (true, 0x05) => (Kind::SystemCall, 0, Place::Other),
        // `enter`, far returns, interrupts, `hlt`, `sysret` and `ud2`
        (false, 0xc8) => stop(3),
        (false, 0xca) => stop(2),
        (false, 0xcd) => stop(1),
        (false, 0xcb | 0xcf | 0xf1 | 0xf4) | (true, 0x07 | 0x0b) => stop(0),
        // Far calls and jumps, `ud1` and `ud0`
        (false, 0xff) if matches!(modrm.field, 3 | 5) && modrm.operand.is_err() => {
            stop(modrm.length)
        }
        (true, 0xb9 | 0xff) => stop(modrm.length),
        _ => return None,
    })
}

fn set(registers: &[Reg]) -> RegSet {
    registers.iter().fold(0, |set, register| set | 1 << register)
}

/// The length after the opcode, and the registers that are written.
fn without_modrm<M: Mode>(encoding: &Encoding) -> Option<(u8, RegSet)> {
    let (ax, dx, own) = (set(&[M::AX]), set(&[M::DX]), set(&[M::register(encoding.in_opcode())]));
    let address_length = if encoding.prefixes.has_short_addresses { 4 } else { 8 };
    Some(match (encoding.is_escaped, encoding.code) {
        // Strings. With a prefix they count in cx.
        (false, 0xa4..=0xa7) => (0, set(&[M::SI, M::DI, M::CX])),
        (false, 0x6c | 0x6d | 0xaa | 0xab | 0xae | 0xaf) => (0, set(&[M::DI, M::CX])),
        (false, 0x6e | 0x6f) => (0, set(&[M::SI, M::CX])),
        (false, 0xac | 0xad) => (0, set(&[M::AX, M::SI, M::CX])),
        // `xchg`, sign extensions, `lahf`, `xlat` and `in`
        (false, 0x90..=0x97) => (0, ax | own),
        (false, 0x98 | 0x9f | 0xd7 | 0xec | 0xed) => (0, ax),
        (false, 0x99) => (0, dx),
        (false, 0xe4 | 0xe5) => (1, ax),
        // `wait`, `sahf`, `out`, and the setting of flags
        (false, 0x9b | 0x9e | 0xee | 0xef | 0xf5 | 0xf8..=0xfd) => (0, 0),
        (false, 0xe6 | 0xe7) => (1, 0),
        // Moves from and to an absolute address, `test`, and moves of a constant byte
        (false, 0xa0 | 0xa1) => (address_length, ax),
        (false, 0xa2 | 0xa3) => (address_length, 0),
        (false, 0xa9) => (encoding.immediate(0).0, 0),
        (false, 0xb0..=0xb7) => (1, encoding.byte::<M>(encoding.in_opcode()).as_set()),
        // The system's own, and `emms`
        (true, 0x06 | 0x08 | 0x09 | 0x0e | 0x30 | 0x34 | 0x35 | 0x37 | 0x77 | 0xaa) => (0, 0),
        // `rdtsc` and its kin, `cpuid` and `bswap`
        (true, 0x31..=0x33) => (0, ax | dx),
        (true, 0xa2) => (0, set(&[M::AX, M::BX, M::CX, M::DX])),
        (true, 0xc8..=0xcf) => (0, own),
        _ => return None,
    })
}

/// The same for those that have a ModRM byte.
fn with_modrm<M: Mode>(encoding: &Encoding) -> Option<(u8, RegSet)> {
    let &Encoding { prefixes, rex, is_escaped, code, rest, .. } = encoding;
    // Two opcodes lead on to tables of their own.
    let third = (is_escaped && matches!(code, 0x38 | 0x3a)).then_some(rest as u8);
    let rest = if third.is_some() { rest >> 8 } else { rest };
    let ModRm { length, field, operand } = ModRm::new::<M>(rest as u64, rex);
    let (register, is_register) = (field | (rex & 4) << 1, operand.is_ok());
    let (word, byte) = (|it| set(&[M::register(it)]), |it| encoding.byte::<M>(it).as_set());
    let (named, wide, narrow) = (word(register), operand.map_or(0, word), operand.map_or(0, byte));
    let (ax, ax_and_dx, has_repeat) = (set(&[M::AX]), set(&[M::AX, M::DX]), prefixes.repeat != 0);

    let (immediate_length, written) = match (is_escaped, code, third, field) {
        // `imul`, `xchg`, and moves from and to a segment register
        (false, 0x69, ..) => (encoding.immediate(0).0, named),
        (false, 0x6b, ..) => (1, named),
        (false, 0x86, ..) => (0, narrow | byte(register)),
        (false, 0x87, ..) => (0, wide | named),
        (false, 0x8c, _, ..6) => (0, wide),
        (false, 0x8e, _, 0 | 2..6) => (0, 0),
        // Shifts, `not`, `neg`, `inc` and `dec` of a byte, and `xabort`
        (false, 0xc0, ..) => (1, narrow),
        (false, 0xd0 | 0xd2, ..) | (false, 0xf6, _, 2 | 3) | (false, 0xfe, _, 0 | 1) => (0, narrow),
        (false, 0xc6, ..) if rest as u8 == 0xf8 => (1, 0),
        // Floating point, of which only `fnstsw` writes a general register. Then `mul` and `div`.
        (false, 0xd8..=0xdf, ..) => (0, if (code, rest as u8) == (0xdf, 0xe0) { ax } else { 0 }),
        (false, 0xf6 | 0xf7, _, 4..) => (0, ax_and_dx),
        (false, ..) => return None,

        // `movbe`, `crc32`, `adcx` and `adox`
        (_, 0x38, Some(0xf0 | 0xf6), _) => (0, named),
        (_, 0x38, Some(0xf1), _) if prefixes.repeat == 0xf2 => (0, named),
        (_, 0x38, ..) => (0, 0),
        // Extractions from a vector, and the comparisons of strings that give an index
        (_, 0x3a, Some(0x14..=0x17), _) => (1, wide),
        (_, 0x3a, Some(0x61 | 0x63), _) => (1, set(&[M::CX])),
        (_, 0x3a, ..) => (1, 0),
        // `xgetbv`, `rdpkru` and `rdtscp`. Then other reads of the system's registers.
        (_, 0x01, ..) if matches!(rest as u8, 0xd0 | 0xee) => (0, ax_and_dx),
        (_, 0x01, ..) if rest as u8 == 0xf9 => (0, ax_and_dx | set(&[M::CX])),
        (_, 0x00, _, 0 | 1) | (_, 0x01, _, 4) | (_, 0xc7, _, 6 | 7) => (0, wide),
        (_, 0x20..=0x23, ..) if !is_register => return None,
        (_, 0x20 | 0x21, ..) => (0, wide),
        (_, 0x1e, _, 1) | (_, 0xae, _, 0 | 1) if prefixes.repeat == 0xf3 => (0, wide),
        // From a vector to a general register
        (_, 0x2c | 0x2d, ..) if has_repeat => (0, named),
        (_, 0x50 | 0xd7, ..) => (0, named),
        (_, 0xc5, ..) => (1, named),
        (_, 0x7e, ..) if !has_repeat => (0, wide),
        // `extrq` and `insertq`, or else `vmread`
        (_, 0x78, ..) if has_repeat || prefixes.is_narrow => (2, 0),
        (_, 0x78, ..) => (0, wide),
        // Double shifts, changes of one bit, `cmpxchg` and `xadd`
        (_, 0xa4 | 0xac, ..) | (_, 0xba, _, 5..) => (1, wide),
        (_, 0xa5 | 0xab | 0xad | 0xb3 | 0xbb, ..) => (0, wide),
        (_, 0xb0, ..) => (0, narrow | ax),
        (_, 0xb1, ..) => (0, wide | ax),
        (_, 0xc7, _, 1) => (0, ax_and_dx),
        (_, 0xc0, ..) => (0, narrow | byte(register)),
        (_, 0xc1, ..) => (0, wide | named),
        // Loads of a descriptor or a far pointer, and counts of bits
        (_, 0x02 | 0x03 | 0xb2 | 0xb4 | 0xb5 | 0xb8 | 0xbc | 0xbd, ..) => (0, named),
        // The rest write no general register.
        (_, 0x0f | 0x70..=0x73 | 0xc2 | 0xc4 | 0xc6, ..) | (_, 0xba, _, 4) => (1, 0),
        (_, 0x00 | 0x01 | 0x0d | 0x12..=0x1e | 0x22 | 0x23 | 0x2a..=0x2f | 0x51..=0x6f, ..) => {
            (0, 0)
        }
        (_, 0x74..=0x76 | 0x79 | 0x7c..=0x7f | 0xa3 | 0xae | 0xc3 | 0xc7 | 0xd0..=0xfe, ..) => {
            (0, 0)
        }
        _ => return None,
    };
    Some((u8::from(third.is_some()) + length + immediate_length, written))
}
