//! What only this machine's instruction set can do: capture registers, load a word, change stacks.

#[cfg_attr(target_arch = "x86_64", path = "x86_64.rs")]
#[cfg_attr(target_arch = "aarch64", path = "aarch64.rs")]
#[cfg_attr(target_arch = "arm", path = "arm.rs")]
mod native;

use std::ffi::c_void;
use std::mem::MaybeUninit;

use unwind_core::{Arch, Registers};

pub(crate) use native::{load_u32, load_u64, signature_bits, stack_pointer};

/// The architecture that this program was compiled for.
pub type Native = native::Native;

/// The registers of the function that this is inlined into, at a real call site: the one kind of
/// place where every unwind table is exact. They describe it for as long as it has not returned.
#[inline(always)]
pub(crate) fn registers_here() -> Registers<Native> {
    let mut saved = MaybeUninit::<[usize; Native::CALLEE_SAVED.len() + 2]>::uninit();
    // SAFETY: `save_registers` fills the array: `CALLEE_SAVED` in order, SP, the return address.
    let [preserved @ .., sp, return_address] = unsafe {
        native::save_registers(saved.as_mut_ptr().cast());
        saved.assume_init()
    };
    let mut registers = Registers::at_return(return_address as u64, sp as u64);
    for (&register, value) in Native::CALLEE_SAVED.iter().zip(preserved) {
        registers.set(register, value as u64);
    }
    registers
}

/// Runs `work` with the stack pointer at `top`.
///
/// # Safety
///
/// The memory below `top` must be unused, 16-byte aligned and large enough. `work` must not unwind.
#[inline(always)]
pub(crate) unsafe fn on_stack<F: FnMut()>(top: *mut u8, work: &mut F) {
    unsafe extern "C" fn run<F: FnMut()>(work: *mut c_void) {
        // SAFETY: this is the `&mut F` given below.
        unsafe { (*work.cast::<F>())() }
    }
    // SAFETY: the caller's promise.
    unsafe { native::call_on_stack(std::ptr::from_mut(work).cast(), run::<F>, top) }
}
