//! An instruction as far as a frame cares, and those of 32 bits.

use crate::isa::effect::{Reg, bit, bits, signed};

pub(super) const RA: Reg = 1;
pub(super) const SP: Reg = 2;
pub(super) const T0: Reg = 5;
pub(super) const T1: Reg = 6;

#[derive(Clone, Copy)]
pub(super) enum Operation {
    AddImmediate {
        to: Reg,
        from: Reg,
        amount: i32,
    },
    /// `addiw`
    AddHalf {
        to: Reg,
        from: Reg,
        amount: i32,
    },
    Add {
        to: Reg,
        from: Reg,
        by: Reg,
        subtract: bool,
    },
    /// `lui`
    Upper {
        to: Reg,
        value: i32,
    },
    /// Of a whole register.
    Transfer {
        is_load: bool,
        register: Reg,
        base: Reg,
        offset: i32,
    },
    /// A 64-bit `lw`, as from a jump table.
    LoadHalf(Reg),
    /// Any other instruction that simply goes on. One that writes no general register has x0.
    Writes(Reg),
    Branch(i32),
    Jump {
        link: Reg,
        distance: i32,
    },
    JumpTo {
        link: Reg,
        base: Reg,
        offset: i32,
    },
    SystemCall,
    Trap,
    Zeroes,
}

impl Operation {
    /// A load or a store of `bytes`, where a register has `word`.
    pub(super) fn access(
        is_load: bool,
        (bytes, word): (u32, u32),
        register: Reg,
        base: Reg,
        offset: i32,
    ) -> Self {
        match is_load {
            _ if bytes == word => Self::Transfer { is_load, register, base, offset },
            true if bytes == 4 => Self::LoadHalf(register),
            true => Self::Writes(register),
            false => Self::Writes(0),
        }
    }
}

/// Gathers a number whose bits are scattered. Each part is the high and the low bit of a field, and the
/// place of that low bit in the number.
#[inline(always)]
pub(super) fn gather<const N: usize>(code: u32, parts: [(u32, u32, u32); N]) -> u32 {
    parts.into_iter().fold(0, |number, (high, low, place)| number | bits(code, high, low) << place)
}

pub(super) fn parse(code: u32, word: u32) -> Option<Operation> {
    use Operation::*;
    let [to, from, by] = [7, 15, 20].map(|low| bits(code, low + 4, low) as Reg);
    let (kind, amount) = (bits(code, 14, 12), signed(code >> 20, 12));
    Some(match (bits(code, 6, 0), kind) {
        (0x03, 0..=3) => Operation::access(true, (1 << kind, word), to, from, amount),
        (0x23, 0..=3) => {
            let offset = signed(gather(code, [(31, 25, 5), (11, 7, 0)]), 12);
            Operation::access(false, (1 << kind, word), by, from, offset)
        }
        (0x13, 0) => AddImmediate { to, from, amount },
        (0x1b, 0) => AddHalf { to, from, amount },
        (0x33, 0) if code >> 25 & !0x20 == 0 => Add { to, from, by, subtract: bit(code, 30) },
        (0x37, _) => Upper { to, value: (code & !0xfff) as i32 },
        (0x63, 0 | 1 | 4..) => {
            Branch(signed(gather(code, [(31, 31, 12), (30, 25, 5), (11, 8, 1), (7, 7, 11)]), 13))
        }
        (0x6f, _) => {
            let distance = gather(code, [(31, 31, 20), (30, 21, 1), (20, 20, 11), (19, 12, 12)]);
            Jump { link: to, distance: signed(distance, 21) }
        }
        (0x67, 0) => JumpTo { link: to, base: from, offset: amount },
        _ if code == 0x73 => SystemCall,
        // `wfi`, and then `unimp`, `ebreak` and the returns from traps.
        _ if code == 0x1050_0073 => Writes(0),
        _ if code == 0xc000_1073 => Trap,
        (0x73, 0) => Trap,
        // Other loads, arithmetic, `auipc`, atomics, and reads of control registers.
        (0x03, 4..=6) | (0x13 | 0x17 | 0x1b | 0x2f | 0x33 | 0x3b | 0x73, _) => Writes(to),
        // Floating-point comparisons, and conversions and moves to integers.
        (0x53, _) if matches!(code >> 27, 0x14 | 0x18 | 0x1c) => Writes(to),
        // `vsetvl`, and the moves from a vector to a general register.
        (0x57, 7) => Writes(to),
        (0x57, 2) if code >> 26 == 0x10 => Writes(to),
        // Fences, and all else for floating point and vectors.
        (0x07 | 0x0f | 0x27 | 0x43 | 0x47 | 0x4b | 0x4f | 0x53 | 0x57, _) => Writes(0),
        _ => return None,
    })
}
