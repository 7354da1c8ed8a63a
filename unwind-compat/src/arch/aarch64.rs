//! AArch64, where a context starts as a `ucontext_t` does.

use std::ffi::c_int;
use std::ops::RangeInclusive;

pub(crate) use unwind_sampler::registers_from_context;

macro_rules! name {
    () => {
        "aarch64"
    };
}

/// The body of a function that calls `$find(&$argument)`, and jumps to the address that it returns.
/// The function's own first three arguments are kept.
#[cfg(not(test))]
macro_rules! jump_to_result {
    ($find:path, $argument:path) => {
        std::arch::naked_asm!(
            ".cfi_startproc",
            "hint #34", // bti c
            "stp x0, x1, [sp, #-32]!",
            ".cfi_def_cfa_offset 32",
            "stp x2, x30, [sp, #16]",
            ".cfi_offset x30, -8",
            "adrp x0, :got:{argument}",
            "ldr x0, [x0, :got_lo12:{argument}]",
            "bl {find}",
            "mov x16, x0",
            "ldp x2, x30, [sp, #16]",
            ".cfi_restore x30",
            "ldp x0, x1, [sp], #32",
            ".cfi_def_cfa_offset 0",
            "br x16",
            ".cfi_endproc",
            find = sym $find,
            argument = sym $argument,
        )
    };
}

#[cfg(not(test))]
pub(crate) use jump_to_result;
pub(crate) use name;

pub(crate) const CURSOR_WORDS: usize = 250;

/// Registers have their DWARF numbers, but `UNW_REG_IP` takes that of the link register.
pub(crate) const IP: c_int = 30;
pub(crate) const CFA: c_int = 31;
pub(crate) const FLOATING_POINT_REGISTERS: &[RangeInclusive<c_int>] = &[64..=95];
pub(crate) const REGISTER_NAMES: &str = "x0\0x1\0x2\0x3\0x4\0x5\0x6\0x7\0x8\0x9\0x10\0x11\0x12\0\
    x13\0x14\0x15\0ip0\0ip1\0x18\0x19\0x20\0x21\0x22\0x23\0x24\0x25\0x26\0x27\0x28\0fp\0lr\0sp\0pc\0";

pub(crate) const TRAMPOLINE_IS_SIGNAL_FRAME: bool = true;
pub(crate) const HAS_INFO_FOR_UNKNOWN_CODE: bool = false;
