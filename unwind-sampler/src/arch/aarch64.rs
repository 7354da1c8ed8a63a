use std::arch::{asm, naked_asm};
#[cfg(unix)]
use std::ffi::c_void;

pub(super) use unwind_core::Aarch64 as Native;

#[unsafe(naked)]
pub(super) unsafe extern "C" fn save_registers(to: *mut usize) {
    naked_asm!(
        dwarf!(".cfi_startproc"),
        "hint #34", // bti c
        "stp x19, x20, [x0]",
        "stp x21, x22, [x0, #16]",
        "stp x23, x24, [x0, #32]",
        "stp x25, x26, [x0, #48]",
        "stp x27, x28, [x0, #64]",
        "mov x1, sp",
        "stp x29, x1, [x0, #80]",
        "str x30, [x0, #96]",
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
        "hint #34", // bti c
        "stp x29, x30, [sp, #-16]!",
        ".cfi_def_cfa_offset 16",
        ".cfi_offset x29, -16",
        ".cfi_offset x30, -8",
        "mov x29, sp",
        ".cfi_def_cfa_register x29",
        "mov sp, x2",
        "blr x1",
        "mov sp, x29",
        "ldp x29, x30, [sp], #16",
        ".cfi_def_cfa sp, 0",
        ".cfi_restore x29",
        ".cfi_restore x30",
        "ret",
        ".cfi_endproc",
    )
}

#[inline(always)]
pub(crate) fn stack_pointer() -> usize {
    let sp;
    // SAFETY: this only reads a register.
    unsafe { asm!("mov {}, sp", out(reg) sp, options(nomem, preserves_flags)) };
    sp
}

#[inline(always)]
pub(crate) unsafe fn load_u64(address: usize) -> u64 {
    let value;
    // SAFETY: the caller knows that it is readable. Assembly may read what Rust calls uninitialised.
    unsafe {
        asm!("ldr {}, [{}]", lateout(reg) value, in(reg) address,
            options(readonly, nostack, preserves_flags));
    }
    value
}

#[inline(always)]
pub(crate) unsafe fn load_u32(address: usize) -> u32 {
    let value;
    // SAFETY: as in `load_u64`.
    unsafe {
        asm!("ldr {:w}, [{}]", lateout(reg) value, in(reg) address,
            options(readonly, nostack, preserves_flags));
    }
    value
}

/// The bits of a return address that may hold a signature, which depends on the kernel's setup.
#[inline(always)]
pub(crate) fn signature_bits() -> u64 {
    let mut address: u64 = (1 << 55) - 1;
    // SAFETY: `xpaclri` only clears bits of x30, and does nothing without pointer authentication.
    unsafe {
        asm!("hint #7", inout("x30") address, options(pure, nomem, nostack, preserves_flags))
    };
    !address
}
