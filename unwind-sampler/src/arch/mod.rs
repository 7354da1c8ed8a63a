//! What only this machine's instruction set can do: capture registers, load a word, change stacks.

/// A directive for DWARF. Windows takes a function that has no tables for a leaf, which suits ours.
#[cfg(all(unix, any(target_arch = "x86_64", target_arch = "aarch64")))]
macro_rules! dwarf {
    ($directive:literal) => {
        $directive
    };
}
#[cfg(windows)]
macro_rules! dwarf {
    ($directive:literal) => {
        ""
    };
}

#[cfg_attr(target_arch = "x86_64", path = "x86_64.rs")]
#[cfg_attr(target_arch = "aarch64", path = "aarch64.rs")]
#[cfg_attr(target_arch = "arm", path = "arm.rs")]
#[cfg_attr(target_arch = "x86", path = "i686.rs")]
#[cfg_attr(target_arch = "riscv64", path = "riscv64.rs")]
mod native;

#[cfg(unix)]
use std::ffi::c_void;
use std::mem::MaybeUninit;

use unwind_core::{Arch, Registers};

#[cfg(target_pointer_width = "64")]
pub(crate) use native::load_u64;
#[cfg(target_arch = "aarch64")]
pub(crate) use native::signature_bits;
pub(crate) use native::{load_u32, stack_pointer};

/// The architecture that this program was compiled for.
pub type Native = native::Native;

/// The registers of the calling function, at a real call site: the one kind of place where every
/// unwind table is exact. They describe that function for as long as it has not returned.
///
/// **A signal handler or an allocator may call this.**
#[inline(always)]
pub fn registers_here() -> Registers<Native> {
    let mut saved = MaybeUninit::<[usize; Native::CALLEE_SAVED.len() + 2]>::uninit();
    let (words, count) = (saved.as_mut_ptr().cast::<usize>(), Native::CALLEE_SAVED.len());
    // SAFETY: the array has room for what this writes: `CALLEE_SAVED` in order, SP, the return address.
    unsafe { native::save_registers(words) };
    // Word by word, as they were written. A wider load would have to wait for both of its stores.
    // SAFETY: the indices below are within the array, which has been filled.
    let word = |index| unsafe { words.add(index).read_volatile() } as u64;
    let mut registers = Registers::at_return(word(count + 1), word(count));
    for (index, &register) in Native::CALLEE_SAVED.iter().enumerate() {
        registers.set(register, word(index));
    }
    registers
}

#[cfg(target_pointer_width = "32")]
#[inline(always)]
pub(crate) unsafe fn load_u64(address: usize) -> u64 {
    // SAFETY: the caller knows that all eight bytes are readable.
    unsafe { u64::from(load_u32(address)) | u64::from(load_u32(address + 4)) << 32 }
}

/// The bits of a return address that hold a signature.
#[cfg(not(target_arch = "aarch64"))]
#[inline(always)]
pub(crate) fn signature_bits() -> u64 {
    0
}

/// Runs `work` with the stack pointer at `top`.
///
/// # Safety
///
/// The memory below `top` must be unused, 16-byte aligned and large enough. `work` must not unwind.
#[cfg(unix)]
#[inline(always)]
pub(crate) unsafe fn on_stack<F: FnMut()>(top: *mut u8, work: &mut F) {
    unsafe extern "C" fn run<F: FnMut()>(work: *mut c_void) {
        // SAFETY: this is the `&mut F` given below.
        unsafe { (*work.cast::<F>())() }
    }
    // SAFETY: the caller's promise.
    unsafe { native::call_on_stack(std::ptr::from_mut(work).cast(), run::<F>, top) }
}
