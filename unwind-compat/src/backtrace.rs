//! A whole stack in one call.

use std::ffi::{c_int, c_void};
use std::slice;

use unwind_sampler::unwind_core::Registers;
use unwind_sampler::{Native, on_demand, registers_here};

use crate::arch::registers_from_context;

#[unsafe(no_mangle)]
unsafe extern "C" fn unw_backtrace(buffer: *mut usize, size: c_int) -> c_int {
    // SAFETY: the caller's promise.
    unsafe { fill(&registers_here(), 1, buffer, size) }
}

/// libunwind also replaces the C library's function. Its own would hand our cursor to its internals.
#[unsafe(no_mangle)]
unsafe extern "C" fn backtrace(buffer: *mut usize, size: c_int) -> c_int {
    // SAFETY: the caller's promise.
    unsafe { fill(&registers_here(), 1, buffer, size) }
}

/// The flag is not needed, for the reason that `unw_init_local2` does not need it.
#[unsafe(no_mangle)]
unsafe extern "C" fn unw_backtrace2(
    buffer: *mut usize,
    size: c_int,
    context: *const c_void,
    _flag: c_int,
) -> c_int {
    // SAFETY: the caller's promise.
    unsafe {
        match context.is_null() {
            true => fill(&registers_here(), 1, buffer, size),
            false => fill(&registers_from_context(context), 0, buffer, size),
        }
    }
}

/// # Safety
///
/// `buffer` must be null, or have room for `size` addresses.
#[inline(always)]
unsafe fn fill(
    registers: &Registers<Native>,
    skip: usize,
    buffer: *mut usize,
    size: c_int,
) -> c_int {
    if buffer.is_null() || size <= 0 {
        return 0;
    }
    // SAFETY: the caller's promise. The addresses are only written.
    let buffer = unsafe { slice::from_raw_parts_mut(buffer, size as usize) };
    on_demand::addresses(registers, skip, buffer).unwrap_or(0) as c_int
}
