//! Records the frame of a C function that is about to call generated code.

use std::arch::naked_asm;

use unwind_core::ResumePoint;

use super::scope::{self, uwc_scope};
use crate::boundary::uwc_status;

/// Records the calling function's frame until `uwc_pop`, so that a walk that gets lost in generated code
/// goes on from there, with a marked gap. Your scope is in use until then.
///
/// Call it in the very function that calls the generated code, just before, and pass that code no
/// arguments on the stack. A thread holds 256 resume points. Handler: no.
#[unsafe(no_mangle)]
#[unsafe(naked)]
pub unsafe extern "C" fn uwc_push_resume_point(scope: *mut uwc_scope) -> uwc_status {
    // Only assembly sees the caller's registers before a prologue changes them.
    #[cfg(all(target_arch = "x86_64", windows))]
    naked_asm!("mov rdx, [rsp]", "lea r8, [rsp + 8]", "mov r9, rbp", "jmp {push}", push = sym push);
    #[cfg(all(target_arch = "aarch64", windows))]
    naked_asm!("mov x1, x30", "mov x2, sp", "mov x3, x29", "b {push}", push = sym push);
    #[cfg(all(target_arch = "x86_64", unix))]
    naked_asm!(
        ".cfi_startproc",
        "mov rsi, [rsp]",
        "lea rdx, [rsp + 8]",
        "mov rcx, rbp",
        "jmp {push}",
        ".cfi_endproc",
        push = sym push,
    );
    #[cfg(all(target_arch = "aarch64", unix))]
    naked_asm!(
        ".cfi_startproc",
        "mov x1, x30",
        "mov x2, sp",
        "mov x3, x29",
        "b {push}",
        ".cfi_endproc",
        push = sym push,
    );
    #[cfg(target_arch = "riscv64")]
    naked_asm!(
        ".cfi_startproc",
        "mv a1, ra",
        "mv a2, sp",
        "mv a3, s0",
        "tail {push}",
        ".cfi_endproc",
        push = sym push,
    );
    // Three words of padding and four arguments leave SP a multiple of 16.
    #[cfg(target_arch = "x86")]
    naked_asm!(
        ".cfi_startproc",
        "lea eax, [esp + 4]",
        "sub esp, 28",
        ".cfi_def_cfa_offset 32",
        "mov ecx, [eax]",
        "mov [esp], ecx",
        "mov ecx, [eax - 4]",
        "mov [esp + 4], ecx",
        "mov [esp + 8], eax",
        "mov [esp + 12], ebp",
        "call {push}",
        "add esp, 28",
        ".cfi_def_cfa_offset 4",
        "ret",
        ".cfi_endproc",
        push = sym push,
    );
    // The fifth argument goes on the stack.
    #[cfg(target_arch = "arm")]
    naked_asm!(
        "mov r1, lr",
        "mov r2, sp",
        "mov r3, r11",
        "push {{r7, lr}}",
        "bl {push}",
        "pop {{r7, pc}}",
        push = sym push,
    );
}

unsafe extern "C" fn push(
    scope: *mut uwc_scope,
    return_address: usize,
    sp: usize,
    fp: usize,
    #[cfg(target_arch = "arm")] thumb_fp: usize,
) -> uwc_status {
    let point = ResumePoint::new(return_address as u64, sp as u64).with_frame_pointer(fp as u64);
    #[cfg(target_arch = "arm")]
    let point = point.with_thumb_frame_pointer(thumb_fp as u64);
    // SAFETY: the header's rules.
    unsafe { scope::open(scope, |stack| Ok(stack.push_resume_point(point))) }
}
