//! The parts of an instruction that come before and after its opcode.

use super::mode::Mode;
use super::operation::Place;

/// What the bytes before the opcode say.
#[derive(Clone, Copy, Default)]
pub(super) struct Prefixes {
    /// How many there are, beside REX.
    pub(super) length: u8,
    /// Operands have 16 bits. Vector instructions use this and `repeat` as more of their opcode.
    pub(super) is_narrow: bool,
    /// The last of `0xf2` and `0xf3`, or 0.
    pub(super) repeat: u8,
    pub(super) has_short_addresses: bool,
    /// Addresses count from fs or gs, and so are not on the stack.
    pub(super) has_segment: bool,
    pub(super) is_locked: bool,
}

impl Prefixes {
    #[inline(always)]
    pub(super) fn read<M: Mode>(bytes: &[u8]) -> Self {
        let mut found = Self::default();
        for (&byte, &next) in bytes.iter().zip(bytes.get(1..).unwrap_or_default()).take(14) {
            match byte {
                0x66 => found.is_narrow = true,
                0x67 => found.has_short_addresses = true,
                0x64 | 0x65 => found.has_segment = true,
                0xf0 => found.is_locked = true,
                0xf2 | 0xf3 => found.repeat = byte,
                0x26 | 0x2e | 0x36 | 0x3e => {}
                // REX counts only just before the opcode.
                0x40..=0x4f if M::IS_LONG && is_prefix(next) => {}
                _ => break,
            }
            found.length += 1;
        }
        found
    }
}

#[inline(always)]
fn is_prefix(byte: u8) -> bool {
    matches!(byte, 0x26 | 0x2e | 0x36 | 0x3e | 0x40..=0x4f | 0x64..=0x67 | 0xf0 | 0xf2 | 0xf3)
}

/// An instruction, split at its opcode.
#[derive(Clone, Copy)]
pub(super) struct Encoding {
    pub(super) prefixes: Prefixes,
    /// The prefix, or 0.
    pub(super) rex: u8,
    /// Whether `0x0f` precedes the opcode.
    pub(super) is_escaped: bool,
    pub(super) code: u8,
    /// The length up to the end of the opcode.
    pub(super) start: u8,
    /// The bytes after it. Past the end of the code they are zero.
    pub(super) rest: u128,
}

impl Encoding {
    #[inline(always)]
    pub(super) fn read<M: Mode>(bytes: &[u8]) -> Self {
        let prefixes = Prefixes::read::<M>(bytes);
        let bytes = bytes.get(prefixes.length.into()..).unwrap_or_default();
        let bytes = match bytes.first_chunk() {
            Some(&chunk) => u128::from_le_bytes(chunk),
            None => bytes.iter().rfold(0, |all, &byte| all << 8 | u128::from(byte)),
        };
        let has_rex = M::IS_LONG && bytes as u8 & 0xf0 == 0x40;
        let (rex, bytes) = if has_rex { (bytes as u8, bytes >> 8) } else { (0, bytes) };
        let is_escaped = bytes as u8 == 0x0f;
        let bytes = if is_escaped { bytes >> 8 } else { bytes };
        let start = prefixes.length + 1 + u8::from(has_rex) + u8::from(is_escaped);
        let prefixes = Prefixes { is_narrow: prefixes.is_narrow && rex & 8 == 0, ..prefixes };
        Self { prefixes, rex, is_escaped, code: bytes as u8, start, rest: bytes >> 8 }
    }

    /// The register with this number, at the size of the operands.
    #[inline(always)]
    pub(super) fn word<M: Mode>(&self, number: u8) -> Place {
        match self.rex & 8 {
            _ if self.prefixes.is_narrow => Place::Part(M::register(number)),
            0 if M::IS_LONG => Place::Half(M::register(number)),
            _ => Place::Whole(M::register(number)),
        }
    }

    /// Without REX, the upper four are the second bytes of the lower four.
    #[inline(always)]
    pub(super) fn byte<M: Mode>(&self, number: u8) -> Place {
        Place::Part(M::register(if self.rex != 0 { number } else { number & 3 }))
    }

    /// For pushes, pops and jumps, which need no REX for a whole register.
    #[inline(always)]
    pub(super) fn pointer<M: Mode>(&self, number: u8) -> Place {
        let register = M::register(number);
        if self.prefixes.is_narrow { Place::Part(register) } else { Place::Whole(register) }
    }

    /// The register in the opcode's low bits.
    #[inline(always)]
    pub(super) fn in_opcode(&self) -> u8 {
        self.code & 7 | (self.rex & 1) << 3
    }

    /// The length and the value of an immediate that is as large as the operands, up to 32 bits.
    #[inline(always)]
    pub(super) fn immediate(&self, skipped: u8) -> (u8, Place) {
        let value = (self.rest >> (8 * skipped)) as i32;
        match self.prefixes.is_narrow {
            true => (2, Place::Immediate((value as i16).into())),
            false => (4, Place::Immediate(value)),
        }
    }

    /// The ModRM byte that follows the opcode.
    #[inline(always)]
    pub(super) fn modrm<M: Mode>(&self) -> ModRm {
        let mut modrm = ModRm::new::<M>(self.rest as u64, self.rex);
        if (self.prefixes.has_segment || self.prefixes.has_short_addresses)
            && let Err(Place::Memory(..) | Place::Global) = modrm.operand
        {
            modrm.operand = Err(Place::Other);
        }
        modrm
    }
}

/// A ModRM byte, with the SIB byte and displacement that belong to it.
pub(super) struct ModRm {
    pub(super) length: u8,
    /// The field that holds a register, or more of the opcode.
    pub(super) field: u8,
    /// The other operand: a register's number, or memory.
    pub(super) operand: Result<u8, Place>,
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
