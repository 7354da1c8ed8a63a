//! AArch64.

use crate::arch::contract::Details;
use crate::{Arch, Architecture, Register};

/// AArch64. Registers 0–30 are x0–x30, 31 is sp and 32 is pc; see also [`Aarch64::VG`].
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Hash)]
pub struct Aarch64;

impl Aarch64 {
    /// The SVE vector length, in units of 64 bits.
    pub const VG: Register = Register::new(46);
}

impl Arch for Aarch64 {
    const ID: Architecture = Architecture::Aarch64;
    const WORD: u64 = 8;
    const PC: Register = Register::new(32);
    const SP: Register = Register::new(31);
    const FP: Register = Register::new(29);
    const THUMB_FP: Option<Register> = None;
    const LR: Option<Register> = Some(Register::new(30));
    const GENERAL_REGISTERS: u16 = 32;
    const CALL_PUSHES_RETURN_ADDRESS: bool = false;
    const HAS_THUMB: bool = false;
}

impl Details for Aarch64 {
    const NAME: &'static str = "AArch64";
    const REGISTER_NAMES: &'static str = "x0 x1 x2 x3 x4 x5 x6 x7 x8 x9 x10 x11 x12 x13 x14 x15 \
        x16 x17 x18 x19 x20 x21 x22 x23 x24 x25 x26 x27 x28 x29 x30 sp pc";
    type Values = [u64; 34];
    const ZEROED: Self::Values = [0; 34];
    const ADDRESS_MASK: u64 = (1 << 48) - 1;
    const SIGNS_RETURN_ADDRESSES: bool = true;
    const FRAME_POINTER_MARKS_RECORD: bool = true;
    const INSTRUCTION_SHIFT: u32 = 2;

    /// VG takes the slot after the program counter's.
    fn slot(register: Register) -> usize {
        match register.number() {
            _ if register == Self::VG => 33,
            33 => usize::MAX,
            number => usize::from(number),
        }
    }

    fn is_aligned(address: u64, _: bool) -> bool {
        address.is_multiple_of(4)
    }

    fn ends_with_call(code: &[u8], _: bool) -> bool {
        let last = code.last_chunk().map_or(0, |bytes| u32::from_le_bytes(*bytes));
        // The second is `blr`, with or without authentication.
        is_bl(last) || last & 0xfeff_f000 == 0xd63f_0000
    }

    fn direct_call_target(code: &[u8], end: u64, _: bool) -> Option<u64> {
        let last = Some(u32::from_le_bytes(*code.last_chunk()?)).filter(|&last| is_bl(last))?;
        Some(end.wrapping_sub(4).wrapping_add_signed(i64::from((last << 6) as i32 >> 4)))
    }
}

pub(crate) fn is_bl(instruction: u32) -> bool {
    instruction >> 26 == 0x25
}
