//! What differs between 64-bit and 32-bit code, once an instruction has been taken apart.

use crate::isa::effect::Reg;

pub(crate) trait Mode {
    const IS_LONG: bool;
    const WORD: i32 = if Self::IS_LONG { 8 } else { 4 };
    /// The registers' DWARF numbers, in the order in which instructions encode them.
    const BY_ENCODING: &[Reg; 16];
    const AX: Reg = Self::BY_ENCODING[0];
    const CX: Reg = Self::BY_ENCODING[1];
    const DX: Reg = Self::BY_ENCODING[2];
    const BX: Reg = Self::BY_ENCODING[3];
    const SP: Reg = Self::BY_ENCODING[4];
    const BP: Reg = Self::BY_ENCODING[5];
    const SI: Reg = Self::BY_ENCODING[6];
    const DI: Reg = Self::BY_ENCODING[7];
    const PC: Reg = if Self::IS_LONG { 16 } else { 8 };

    #[inline(always)]
    fn register(encoding: u8) -> Reg {
        Self::BY_ENCODING[usize::from(encoding & 15)]
    }
}

pub(crate) struct Long;
pub(crate) struct Narrow;

impl Mode for Long {
    const IS_LONG: bool = true;
    const BY_ENCODING: &[Reg; 16] = &[0, 2, 1, 3, 7, 6, 4, 5, 8, 9, 10, 11, 12, 13, 14, 15];
}

impl Mode for Narrow {
    const IS_LONG: bool = false;
    const BY_ENCODING: &[Reg; 16] = &[0, 1, 2, 3, 4, 5, 6, 7, 0, 1, 2, 3, 4, 5, 6, 7];
}
