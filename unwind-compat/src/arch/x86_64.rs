//! x86-64, where a context is a `ucontext_t`.

use std::arch::naked_asm;
use std::ffi::c_int;
use std::ops::RangeInclusive;

pub(crate) use unwind_sampler::registers_from_context;

use crate::export::export_as;

macro_rules! name {
    () => {
        "x86_64"
    };
}

/// The body of a function that calls `$find(&$argument)`, and jumps to the address that it returns.
/// The function's own first three arguments are kept.
#[cfg(not(test))]
macro_rules! jump_to_result {
    ($find:path, $argument:path) => {
        std::arch::naked_asm!(
            ".cfi_startproc",
            "push rdi",
            ".cfi_adjust_cfa_offset 8",
            "push rsi",
            ".cfi_adjust_cfa_offset 8",
            "push rdx",
            ".cfi_adjust_cfa_offset 8",
            "mov rdi, [rip + {argument}@GOTPCREL]",
            "call {find}",
            "pop rdx",
            ".cfi_adjust_cfa_offset -8",
            "pop rsi",
            ".cfi_adjust_cfa_offset -8",
            "pop rdi",
            ".cfi_adjust_cfa_offset -8",
            "jmp rax",
            ".cfi_endproc",
            find = sym $find,
            argument = sym $argument,
        )
    };
}

#[cfg(not(test))]
pub(crate) use jump_to_result;
pub(crate) use name;

pub(crate) const CURSOR_WORDS: usize = 127;

/// Registers have their DWARF numbers, but for these two.
pub(crate) const IP: c_int = 16;
pub(crate) const CFA: c_int = 17;
pub(crate) const FLOATING_POINT_REGISTERS: &[RangeInclusive<c_int>] = &[];
pub(crate) const REGISTER_NAMES: &str =
    "RAX\0RDX\0RCX\0RBX\0RSI\0RDI\0RBP\0RSP\0R8\0R9\0R10\0R11\0R12\0R13\0R14\0R15\0RIP\0";

/// Here libunwind calls the interrupted frame the signal frame, and not the trampoline before it.
pub(crate) const TRAMPOLINE_IS_SIGNAL_FRAME: bool = false;
/// Here `unw_get_proc_info` describes unknown code as a procedure of one byte.
pub(crate) const HAS_INFO_FOR_UNKNOWN_CODE: bool = true;

export_as! { "_U"
    /// `unw_getcontext`, which on the other architectures is assembly in libunwind's header.
    #[unsafe(naked)]
    fn getcontext(_context: *mut libc::ucontext_t) -> c_int {
        naked_asm!(
            ".cfi_startproc",
            "mov [rdi + 40], r8",
            "mov [rdi + 48], r9",
            "mov [rdi + 56], r10",
            "mov [rdi + 64], r11",
            "mov [rdi + 72], r12",
            "mov [rdi + 80], r13",
            "mov [rdi + 88], r14",
            "mov [rdi + 96], r15",
            "mov [rdi + 104], rdi",
            "mov [rdi + 112], rsi",
            "mov [rdi + 120], rbp",
            "mov [rdi + 128], rbx",
            "mov [rdi + 136], rdx",
            "mov [rdi + 144], rax",
            "mov [rdi + 152], rcx",
            "lea rax, [rsp + 8]",
            "mov [rdi + 160], rax",
            "mov rax, [rsp]",
            "mov [rdi + 168], rax",
            "xor eax, eax",
            "ret",
            ".cfi_endproc",
        )
    }
}
