use std::arch::{asm, naked_asm};
use std::ffi::c_void;

pub(super) use unwind_core::Riscv64 as Native;

#[unsafe(naked)]
pub(super) unsafe extern "C" fn save_registers(to: *mut usize) {
    naked_asm!(
        ".cfi_startproc",
        ".irp n, 0, 1, 2, 3, 4, 5, 6, 7, 8, 9, 10, 11",
        r"sd s\n, 8 * \n(a0)",
        ".endr",
        "sd sp, 96(a0)",
        "sd ra, 104(a0)",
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
        "addi sp, sp, -16",
        ".cfi_def_cfa_offset 16",
        "sd ra, 8(sp)",
        "sd s0, 0(sp)",
        ".cfi_offset ra, -8",
        ".cfi_offset s0, -16",
        "addi s0, sp, 16",
        ".cfi_def_cfa s0, 0",
        "mv sp, a2",
        "jalr a1",
        "addi sp, s0, -16",
        ".cfi_def_cfa sp, 16",
        "ld ra, 8(sp)",
        "ld s0, 0(sp)",
        ".cfi_restore ra",
        ".cfi_restore s0",
        "addi sp, sp, 16",
        ".cfi_def_cfa_offset 0",
        "ret",
        ".cfi_endproc",
    )
}

#[inline(always)]
pub(crate) fn stack_pointer() -> usize {
    let sp;
    // SAFETY: this only reads a register.
    unsafe { asm!("mv {}, sp", out(reg) sp, options(nomem, preserves_flags)) };
    sp
}

#[inline(always)]
pub(crate) unsafe fn load_u64(address: usize) -> u64 {
    let value;
    // SAFETY: the caller knows that it is readable. Assembly may read what Rust calls uninitialised.
    unsafe {
        asm!("ld {}, 0({})", lateout(reg) value, in(reg) address,
            options(readonly, nostack, preserves_flags));
    }
    value
}

#[inline(always)]
pub(crate) unsafe fn load_u32(address: usize) -> u32 {
    let value;
    // SAFETY: as in `load_u64`.
    unsafe {
        asm!("lw {}, 0({})", lateout(reg) value, in(reg) address,
            options(readonly, nostack, preserves_flags));
    }
    value
}
