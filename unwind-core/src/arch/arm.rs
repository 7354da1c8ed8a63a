//! 32-bit ARM.

use crate::arch::contract::Details;
use crate::{Arch, Architecture, Register};

/// 32-bit ARM, both A32 and Thumb. Registers 0–15 are r0–r15.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Hash)]
pub struct Arm;

impl Arch for Arm {
    const ID: Architecture = Architecture::Arm;
    const WORD: u64 = 4;
    const PC: Register = Register::new(15);
    const SP: Register = Register::new(13);
    const FP: Register = Register::new(11);
    const THUMB_FP: Option<Register> = Some(Register::new(7));
    const LR: Option<Register> = Some(Register::new(14));
    const GENERAL_REGISTERS: u16 = 15;
    const CALL_PUSHES_RETURN_ADDRESS: bool = false;
    const HAS_THUMB: bool = true;
}

impl Details for Arm {
    const NAME: &'static str = "ARM";
    const REGISTER_NAMES: &'static str = "r0 r1 r2 r3 r4 r5 r6 r7 r8 r9 r10 r11 r12 sp lr pc";
    type Values = [u64; 16];
    const ZEROED: Self::Values = [0; 16];
    const ADDRESS_MASK: u64 = u32::MAX as u64;
    const INSTRUCTION_SHIFT: u32 = 1;

    fn is_aligned(address: u64, is_thumb: bool) -> bool {
        is_thumb || address.is_multiple_of(4)
    }

    fn ends_with_call(code: &[u8], is_thumb: bool) -> bool {
        let calls_through_register = match code {
            [.., low, 0x47] if is_thumb => low & 0x87 == 0x80,
            _ if is_thumb => false,
            // Before ARMv5 had `blx`, such a call was `mov lr, pc` and a jump.
            [.., 0x0f, 0xe0, 0xa0, top, _, _, _, _] if top & 0xf == 1 => true,
            _ => last_word(code) & 0x0fff_fff0 == 0x012f_ff30,
        };
        calls_through_register || ends_with_direct_call(code, is_thumb)
    }

    fn direct_call_target(code: &[u8], end: u64, is_thumb: bool) -> Option<u64> {
        let word = Some(last_word(code)).filter(|_| ends_with_direct_call(code, is_thumb))?;
        let (from, distance) = if is_thumb {
            // Two bits of the distance are stored as whether they equal its sign.
            let (first, second) = (word & 0x7ff, word >> 16);
            let high = |bit: u32| (second >> bit ^ first >> 10 ^ 1) & 1;
            let top = first >> 10 << 12 | high(13) << 11 | high(11) << 10 | first & 0x3ff;
            let distance = ((top << 11 | second & 0x7ff) << 8) as i32 >> 7;
            // `bl` stays in Thumb code. `blx` goes to A32 code, and counts from a whole word.
            (if second >> 12 & 1 == 1 { end | 1 } else { end & !3 }, distance)
        } else {
            let to_thumb = if word >> 28 == 0xf { u64::from(word >> 23 & 2 | 1) } else { 0 };
            (end.wrapping_add(4 + to_thumb), (word << 8) as i32 >> 6)
        };
        Some(from.wrapping_add_signed(distance.into()) & Self::ADDRESS_MASK)
    }
}

/// Whether the last instruction in `code` is a `bl` or `blx` to a fixed address.
pub(crate) fn ends_with_direct_call(code: &[u8], is_thumb: bool) -> bool {
    match last_word(code) {
        word if is_thumb => word & 0xc000_f800 == 0xc000_f000,
        word => word >> 24 & 0xf == 0xb || word >> 25 == 0x7d,
    }
}

fn last_word(code: &[u8]) -> u32 {
    code.last_chunk().map_or(0, |bytes| u32::from_le_bytes(*bytes))
}
