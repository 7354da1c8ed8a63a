//! The registers of a thread, as the kernel gives them to another thread or to a signal handler.

use std::ffi::c_void;

#[cfg(target_arch = "aarch64")]
pub(super) use mach2::{
    structs::arm_thread_state64_t as State, thread_status::ARM_THREAD_STATE64 as FLAVOR,
};
#[cfg(target_arch = "x86_64")]
pub(super) use mach2::{
    structs::x86_thread_state64_t as State, thread_status::x86_THREAD_STATE64 as FLAVOR,
};
use unwind_core::{Register, Registers};

use crate::arch::Native;

/// The registers that the kernel saved for a signal handler.
///
/// **A signal handler may call this.**
///
/// # Safety
///
/// `context` must point to a `ucontext_t`, as the third argument of an `SA_SIGINFO` handler does.
pub unsafe fn registers_from_context(context: *const c_void) -> Registers<Native> {
    // SAFETY: the caller's promise. Both crates declare the same structure of the kernel's.
    registers(unsafe {
        &*(&raw const (*(*context.cast::<libc::ucontext_t>()).uc_mcontext).__ss).cast()
    })
}

pub(super) fn registers(it: &State) -> Registers<Native> {
    // In the order of DWARF's numbers.
    #[cfg(target_arch = "x86_64")]
    let (registers, values) = (
        Registers::new(it.__rip, it.__rsp),
        [
            it.__rax, it.__rdx, it.__rcx, it.__rbx, it.__rsi, it.__rdi, it.__rbp, it.__rsp,
            it.__r8, it.__r9, it.__r10, it.__r11, it.__r12, it.__r13, it.__r14, it.__r15,
        ],
    );
    #[cfg(target_arch = "aarch64")]
    let (registers, values) =
        (Registers::new(it.__pc, it.__sp), it.__x.into_iter().chain([it.__fp, it.__lr]));
    (0..).zip(values).fold(registers, |all, (number, value)| all.with(Register::new(number), value))
}
