use std::arch::{asm, naked_asm};
#[cfg(unix)]
use std::ffi::c_void;

pub(super) use unwind_core::X86_64 as Native;

/// Under Windows, this convention makes the caller save rsi and rdi, where its tables find them.
#[unsafe(naked)]
pub(super) unsafe extern "sysv64" fn save_registers(to: *mut usize) {
    naked_asm!(
        dwarf!(".cfi_startproc"),
        "mov [rdi], rbx",
        "mov [rdi + 8], rbp",
        "mov [rdi + 16], r12",
        "mov [rdi + 24], r13",
        "mov [rdi + 32], r14",
        "mov [rdi + 40], r15",
        "lea rax, [rsp + 8]",
        "mov [rdi + 48], rax",
        "mov rax, [rsp]",
        "mov [rdi + 56], rax",
        "ret",
        dwarf!(".cfi_endproc"),
    )
}

#[cfg(unix)]
#[unsafe(naked)]
pub(super) unsafe extern "C" fn call_on_stack(
    argument: *mut c_void,
    function: unsafe extern "C" fn(*mut c_void),
    top: *mut u8,
) {
    naked_asm!(
        ".cfi_startproc",
        "push rbp",
        ".cfi_def_cfa_offset 16",
        ".cfi_offset rbp, -16",
        "mov rbp, rsp",
        ".cfi_def_cfa_register rbp",
        "mov rsp, rdx",
        "call rsi",
        "leave",
        ".cfi_def_cfa rsp, 8",
        "ret",
        ".cfi_endproc",
    )
}

#[inline(always)]
pub(crate) fn stack_pointer() -> usize {
    let sp;
    // SAFETY: this only reads a register.
    unsafe { asm!("mov {}, rsp", out(reg) sp, options(nomem, preserves_flags)) };
    sp
}

#[inline(always)]
pub(crate) unsafe fn load_u64(address: usize) -> u64 {
    let value;
    // SAFETY: the caller knows that it is readable. Assembly may read what Rust calls uninitialised.
    unsafe {
        asm!("mov {}, [{}]", lateout(reg) value, in(reg) address,
            options(readonly, nostack, preserves_flags));
    }
    value
}

#[inline(always)]
pub(crate) unsafe fn load_u32(address: usize) -> u32 {
    let value;
    // SAFETY: as in `load_u64`.
    unsafe {
        asm!("mov {:e}, [{}]", lateout(reg) value, in(reg) address,
            options(readonly, nostack, preserves_flags));
    }
    value
}
