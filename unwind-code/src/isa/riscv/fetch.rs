//! Reading an instruction of either length.

use super::compressed;
use super::operation::{self, Operation};
use crate::isa::Reader;
use crate::isa::effect::Reg;

/// `word` is the size of a register.
pub(super) fn parse(reader: &Reader<'_>, address: u64, word: u32) -> Option<(Operation, u8)> {
    match reader.halfword(address)? {
        half if half & 3 != 3 => Some((compressed::parse(half.into(), word)?, 2)),
        _ => Some((operation::parse(reader.word(address)?, word)?, 4)),
    }
}

/// What an `auipc` just before has put in the register.
pub(super) fn upper_address(reader: &Reader<'_>, address: u64, register: Reg) -> Option<u64> {
    let before = address.wrapping_sub(4);
    let auipc =
        reader.word(before).filter(|word| word & 0xfff == 0x17 | u32::from(register) << 7)?;
    Some(before.wrapping_add_signed(((auipc & !0xfff) as i32).into()))
}
