//! The conventions of Linux and the other ELF systems.

use super::convention::{Convention, pair_at};
use crate::Architecture;
use crate::arch::register::registers;

#[inline(always)]
pub(super) const fn on(architecture: Architecture) -> Convention {
    match architecture {
        Architecture::X86_64 => X86_64,
        Architecture::Aarch64 => AARCH64,
        Architecture::Arm => ARM,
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
