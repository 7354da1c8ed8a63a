use std::arch::{asm, naked_asm};
use std::ffi::c_void;

pub(super) use unwind_core::I686 as Native;

/// This convention passes the argument in ecx. One on the stack would move the caller's SP for the
/// length of the call, and that SP is what is saved.
#[unsafe(naked)]
pub(super) unsafe extern "fastcall" fn save_registers(to: *mut usize) {
    naked_asm!(
        ".cfi_startproc",
        "mov [ecx], ebx",
        "mov [ecx + 4], ebp",
        "mov [ecx + 8], esi",
        "mov [ecx + 12], edi",
        "lea eax, [esp + 4]",
        "mov [ecx + 16], eax",
        "mov eax, [esp]",
        "mov [ecx + 20], eax",
        "ret",
        ".cfi_endproc",
    )
}

#[unsafe(naked)]
pub(super) unsafe extern "C" fn call_on_stack(
    argument: *mut c_void,
    function: unsafe extern "C" fn(*mut c_void),
    top: *mut u8,
) {
    naked_asm!(
        ".cfi_startproc",
        "push ebp",
        ".cfi_def_cfa_offset 8",
        ".cfi_offset ebp, -8",
        "mov ebp, esp",
        ".cfi_def_cfa_register ebp",
        // With the argument pushed, SP is a multiple of 16 again.
        "mov eax, [ebp + 16]",
        "lea esp, [eax - 12]",
        "push dword ptr [ebp + 8]",
        "call dword ptr [ebp + 12]",
        "leave",
        ".cfi_def_cfa esp, 4",
        "ret",
        ".cfi_endproc",
    )
}

#[inline(always)]
pub(crate) fn stack_pointer() -> usize {
    let sp;
    // SAFETY: this only reads a register.
    unsafe { asm!("mov {}, esp", out(reg) sp, options(nomem, preserves_flags)) };
    sp
}

#[inline(always)]
pub(crate) unsafe fn load_u32(address: usize) -> u32 {
    let value;
    // SAFETY: the caller knows that it is readable. Assembly may read what Rust calls uninitialised.
    unsafe {
        asm!("mov {}, [{}]", lateout(reg) value, in(reg) address,
            options(readonly, nostack, preserves_flags));
    }
    value
}
