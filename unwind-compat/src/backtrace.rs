//! A whole stack in one call.

use std::ffi::{c_int, c_void};
use std::slice;

use unwind_sampler::on_demand;

use crate::arch::registers_from_context;

#[unsafe(no_mangle)]
unsafe extern "C" fn unw_backtrace(buffer: *mut usize, size: c_int) -> c_int {
    // SAFETY: the caller's promise.
    on_demand::callers(unsafe { room(buffer, size) }).unwrap_or(0) as c_int
}

/// libunwind also replaces the C library's function. Its own would hand our cursor to its internals.
#[unsafe(no_mangle)]
unsafe extern "C" fn backtrace(buffer: *mut usize, size: c_int) -> c_int {
    // SAFETY: the caller's promise.
    on_demand::callers(unsafe { room(buffer, size) }).unwrap_or(0) as c_int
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
    let count = unsafe {
        match context.is_null() {
            true => on_demand::callers(room(buffer, size)),
            false => on_demand::addresses(&registers_from_context(context), room(buffer, size)),
        }
    };
    count.unwrap_or(0) as c_int
}

/// # Safety
///
/// `buffer` must be null, or have room for `size` addresses.
#[inline(always)]
unsafe fn room<'a>(buffer: *mut usize, size: c_int) -> &'a mut [usize] {
    if buffer.is_null() || size <= 0 {
        return &mut [];
    }
    // SAFETY: the caller's promise. The addresses are written before they are read.
    unsafe { slice::from_raw_parts_mut(buffer, size as usize) }
}
