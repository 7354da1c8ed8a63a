//! The assembly here is valid as both A32 and Thumb-2.

use std::arch::{asm, naked_asm};
use std::ffi::c_void;

pub(super) use unwind_core::Arm as Native;

#[unsafe(naked)]
pub(super) unsafe extern "C" fn save_registers(to: *mut usize) {
    naked_asm!(".fnstart", "mov r12, sp", "stm r0, {{r4-r12, lr}}", "bx lr", ".fnend",)
}

#[unsafe(naked)]
pub(super) unsafe extern "C" fn call_on_stack(
    argument: *mut c_void,
    function: unsafe extern "C" fn(*mut c_void),
    top: *mut u8,
) {
    naked_asm!(
        ".fnstart",
        ".save {{r11, lr}}",
        "push {{r11, lr}}",
        ".setfp r11, sp",
        "mov r11, sp",
        "mov sp, r2",
        "blx r1",
        "mov sp, r11",
        "pop {{r11, pc}}",
        ".fnend",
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
pub(crate) unsafe fn load_u32(address: usize) -> u32 {
    let value;
    // SAFETY: the caller knows that it is readable. Assembly may read what Rust calls uninitialised.
    unsafe {
        asm!("ldr {}, [{}]", lateout(reg) value, in(reg) address,
            options(readonly, nostack, preserves_flags));
    }
    value
}
