//! The `ucontext_t` that a signal handler gets. The kernel fixes its layout; C libraries differ in
//! the names of its fields.

use std::ffi::c_void;

use unwind_core::os::linux::RegisterLayout;
use unwind_core::{Arch, Architecture, Registers};

use super::signal_mask::SignalMask;
use crate::arch::Native;

const LAYOUT: RegisterLayout = RegisterLayout::signal_context(Native::ID);

const MASK_OFFSET: usize = match Native::ID {
    Architecture::X86_64 => 296,
    Architecture::Aarch64 | Architecture::Riscv64 => 40,
    Architecture::Arm => 104,
    Architecture::I686 => 108,
    _ => panic!("the offset of `uc_sigmask` is needed for this architecture"),
};

/// The registers that the kernel saved for a signal handler.
///
/// **A signal handler may call this.**
///
/// # Safety
///
/// `context` must point to a `ucontext_t`, as the third argument of an `SA_SIGINFO` handler does.
#[inline(never)] // Its temporaries would stay on the stack throughout a handler's walk.
pub unsafe fn registers_from_context(context: *const c_void) -> Registers<Native> {
    // SAFETY: the caller's promise, and the layout names only words of that structure.
    let word = |index| unsafe { context.cast::<usize>().add(index).read() } as u64;
    let mut registers = Registers::new(0, 0);
    // The compiler unrolls this form of the loop, and not a `for`.
    LAYOUT.registers().for_each(|(index, register)| registers.set(register, word(index)));
    if let Some((index, bit)) = LAYOUT.thumb_flag() {
        registers = registers.with_thumb(word(index) & bit != 0);
    }
    registers
}

/// The signals that were blocked before the handler began.
///
/// # Safety
///
/// `context` must point to a `ucontext_t`.
pub(super) unsafe fn interrupted_mask(context: *const c_void) -> SignalMask {
    // SAFETY: the caller's promise.
    SignalMask(unsafe { context.byte_add(MASK_OFFSET).cast::<u64>().read_unaligned() })
}

/// `uc_link`, the second word of a context. The kernel clears it and never reads it back.
pub(super) fn link(context: *mut c_void) -> *mut usize {
    context.cast::<usize>().wrapping_add(1)
}
