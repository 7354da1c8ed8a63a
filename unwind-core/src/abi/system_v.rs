//! The conventions of Linux and the other ELF systems.

use super::convention::{Convention, pair_at};
use crate::arch::register::registers;
use crate::{Architecture, Location, Method, Register, Rule};

#[inline(always)]
pub(super) const fn on(architecture: Architecture) -> Convention {
    match architecture {
        Architecture::X86_64 => X86_64,
        Architecture::Aarch64 => AARCH64,
        Architecture::Arm => ARM,
        Architecture::I686 => I686,
        Architecture::Riscv64 => riscv(8),
        Architecture::Riscv32 => riscv(4),
    }
}

const X86_64: Convention = Convention {
    // rbx, rbp, and r12 to r15
    callee_saved: &registers([3, 6, 12, 13, 14, 15]),
    red_zone: 128,
    frame_record: Some(pair_at(6, 8)),
};

pub(super) const AARCH64: Convention = Convention {
    callee_saved: &registers([19, 20, 21, 22, 23, 24, 25, 26, 27, 28, 29]),
    red_zone: 0,
    // A function may put its record anywhere in its frame, so the record gives only a bound for SP.
    frame_record: Some(pair_at(29, 8).with_inexact_sp()),
};

pub(super) const ARM: Convention = Convention {
    callee_saved: &registers([4, 5, 6, 7, 8, 9, 10, 11]),
    red_zone: 0,
    // The compilers never agreed on one layout. `unwind-fp` tells theirs apart.
    frame_record: None,
};

const I686: Convention = Convention {
    // ebx, ebp, esi and edi
    callee_saved: &registers([3, 5, 6, 7]),
    red_zone: 0,
    frame_record: Some(pair_at(5, 4)),
};

/// s0 points just above the record. That is the caller's SP, unless variable arguments lie between.
#[inline(always)]
const fn riscv(word: i32) -> Convention {
    let record = Rule::new(Method::FramePointer, Register::new(8), 0, Location::Saved(-word));
    Convention {
        callee_saved: const { &registers([8, 9, 18, 19, 20, 21, 22, 23, 24, 25, 26, 27]) },
        red_zone: 0,
        frame_record: Some(record.with_frame_pointer(Location::Saved(-2 * word)).with_inexact_sp()),
    }
}
