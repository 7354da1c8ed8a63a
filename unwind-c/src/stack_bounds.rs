//! Where a thread's stack lies.

use std::io;

use stack_bounds::{RawThread, StackBounds};

use crate::boundary::growable::{self, Growable};
use crate::boundary::{
    Error, Fault, UWC_ERROR_NOT_FOUND, UWC_ERROR_NULL, UWC_ERROR_SYSTEM, call, call_in_handler,
    uwc_status,
};

/// The extent of one stack, which grows down.
#[derive(Clone, Copy)]
#[repr(C)]
pub struct uwc_bounds {
    size: usize,
    /// The lowest address that it may grow to.
    bottom: usize,
    /// One past its highest address.
    top: usize,
    /// The part that is certainly mapped, and stays so while the thread lives.
    readable_start: usize,
    readable_end: usize,
}

// SAFETY: it starts with its size, and has only numbers.
unsafe impl Growable for uwc_bounds {}

impl From<StackBounds> for uwc_bounds {
    fn from(stack: StackBounds) -> Self {
        let (bottom, top, readable) = (stack.bottom(), stack.top(), stack.readable());
        Self { size: 0, bottom, top, readable_start: readable.start, readable_end: readable.end }
    }
}

fn answer(stack: io::Result<StackBounds>) -> Result<uwc_bounds, Error> {
    let failure = |error| format!("cannot find the thread's stack: {error}");
    stack.map(Into::into).map_err(|error| Error::new(UWC_ERROR_SYSTEM, failure(error)))
}

/// The stack that this thread was created with, which on a fiber is not the one in use. Handler: no.
#[unsafe(no_mangle)]
pub unsafe extern "C" fn uwc_stack_bounds(bounds: *mut uwc_bounds) -> uwc_status {
    // SAFETY: the header's rules.
    call(|| unsafe { Ok(growable::write(bounds, &answer(StackBounds::current())?, "bounds")?) })
}

/// The stack of another thread, given by its `pthread_t`. It must be neither suspended nor gone.
/// Handler: no.
#[unsafe(no_mangle)]
pub unsafe extern "C" fn uwc_thread_stack_bounds(
    thread: usize,
    bounds: *mut uwc_bounds,
) -> uwc_status {
    // SAFETY: the header's rules, and the caller's promise that the thread is there.
    call(|| unsafe {
        if thread == 0 {
            return Err(Fault(UWC_ERROR_NULL, "thread").into());
        }
        let stack = answer(StackBounds::of_raw_thread(thread as RawThread))?;
        Ok(growable::write(bounds, &stack, "bounds")?)
    })
}

/// This thread's alternate signal stack, or else `UWC_ERROR_NOT_FOUND`. Handler: yes.
#[unsafe(no_mangle)]
pub unsafe extern "C" fn uwc_alternate_stack_bounds(bounds: *mut uwc_bounds) -> uwc_status {
    // SAFETY: the header's rules.
    call_in_handler(|| unsafe {
        growable::size_at(bounds, "bounds")?;
        let stack = StackBounds::alternate().ok_or(Fault(UWC_ERROR_NOT_FOUND, "bounds"))?;
        growable::write(bounds, &stack.into(), "bounds")
    })
}
