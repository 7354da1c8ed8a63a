//! The `CONTEXT` of a thread or an exception.

use std::ffi::c_void;

use unwind_core::{Register, Registers};
use windows_sys::Win32::System::Diagnostics::Debug::CONTEXT;

use crate::arch::Native;

/// The registers that the system saved for an exception handler.
///
/// **An exception handler may call this.**
///
/// # Safety
///
/// `context` must point to a `CONTEXT` that has the control and the integer registers.
pub unsafe fn registers_from_context(context: *const c_void) -> Registers<Native> {
    // SAFETY: the caller's promise.
    let it = unsafe { &*context.cast::<CONTEXT>() };
    // In the order of DWARF's numbers.
    #[cfg(target_arch = "x86_64")]
    let (registers, values) = (
        Registers::new(it.Rip, it.Rsp),
        [
            it.Rax, it.Rdx, it.Rcx, it.Rbx, it.Rsi, it.Rdi, it.Rbp, it.Rsp, it.R8, it.R9, it.R10,
            it.R11, it.R12, it.R13, it.R14, it.R15,
        ],
    );
    // SAFETY: both members of the union are x0 to x30.
    #[cfg(target_arch = "aarch64")]
    let (registers, values) = (Registers::new(it.Pc, it.Sp), unsafe { it.Anonymous.X });
    (0..).zip(values).fold(registers, |all, (number, value)| all.with(Register::new(number), value))
}
