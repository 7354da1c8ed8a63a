//! The conventions of Windows.

use super::convention::{Convention, pair_at};
use super::system_v;
use crate::Architecture;
use crate::arch::register::registers;

#[inline(always)]
pub(super) const fn on(architecture: Architecture) -> Convention {
    match architecture {
        Architecture::X86_64 => X86_64,
        Architecture::Aarch64 => AARCH64,
        Architecture::Arm => ARM,
        _ => system_v::on(architecture),
    }
}

const X86_64: Convention = Convention {
    // rbx, rsi, rdi, rbp, and r12 to r15
    callee_saved: &registers([3, 4, 5, 6, 12, 13, 14, 15]),
    red_zone: 0,
    // A frame pointer may point anywhere in its frame, so frames form no chain.
    frame_record: None,
};

const AARCH64: Convention = Convention { red_zone: 16, ..system_v::AARCH64 };

const ARM: Convention = Convention {
    red_zone: 8,
    // A function with variable arguments pushes them above its record.
    frame_record: Some(pair_at(11, 4).with_inexact_sp()),
    ..system_v::ARM
};
