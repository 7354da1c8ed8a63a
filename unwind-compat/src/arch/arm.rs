//! 32-bit ARM, where a context starts with the sixteen general registers.

use std::ffi::{c_int, c_void};
use std::ops::RangeInclusive;

use unwind_sampler::Native;
use unwind_sampler::unwind_core::{Register, Registers};

macro_rules! name {
    () => {
        "arm"
    };
}

pub(crate) use name;

pub(crate) const CURSOR_WORDS: usize = 4096;

/// Registers have their DWARF numbers.
pub(crate) const IP: c_int = 15;
pub(crate) const CFA: c_int = 288;
pub(crate) const FLOATING_POINT_REGISTERS: &[RangeInclusive<c_int>] =
    &[64..=127, 192..=199, 256..=287];
pub(crate) const REGISTER_NAMES: &str =
    "r0\0r1\0r2\0r3\0r4\0r5\0r6\0r7\0r8\0r9\0r10\0fp\0ip\0sp\0lr\0pc\0";

pub(crate) const TRAMPOLINE_IS_SIGNAL_FRAME: bool = true;
pub(crate) const HAS_INFO_FOR_UNKNOWN_CODE: bool = false;

/// An even program counter may still be in Thumb code, if it was copied from a signal's context.
///
/// # Safety
///
/// `context` must point to a `unw_context_t`.
pub(crate) unsafe fn registers_from_context(context: *const c_void) -> Registers<Native> {
    // SAFETY: the caller's promise.
    let [general @ .., pc] = unsafe { context.cast::<[u32; 16]>().read() };
    let mut registers = Registers::new(pc.into(), 0);
    for (number, value) in (0..).zip(general) {
        registers.set(Register::new(number), value.into());
    }
    registers
}
