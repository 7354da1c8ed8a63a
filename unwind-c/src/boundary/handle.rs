//! Opaque handles. Each points to a tag that names its type, so that a mix-up is an error.

use std::ptr;

use super::argument::required;
use super::{Error, Fault, UWC_ERROR_HANDLE, call, uwc_status};

/// A type that C holds by a pointer, and may pass from thread to thread.
pub(crate) trait Handle: Send + Sized {
    const TAG: [u8; 8];
}

#[repr(C)]
struct Tagged<T> {
    tag: [u8; 8],
    value: T,
}

/// The body of a function that makes a handle.
///
/// # Safety
///
/// `result` must be null, or valid for a write.
pub(crate) unsafe fn create<T: Handle>(
    result: *mut *mut T,
    make: impl FnOnce() -> Result<T, Error>,
) -> uwc_status {
    call(|| {
        required((!result.is_null()).then_some(()), "result")?;
        // SAFETY: the caller's promise.
        unsafe {
            result.write_unaligned(ptr::null_mut());
            let handle = Box::new(Tagged { tag: T::TAG, value: make()? });
            result.write_unaligned(Box::into_raw(handle).cast());
        }
        Ok(())
    })
}

/// # Safety
///
/// `handle` must be null, or point to eight readable bytes.
#[inline]
unsafe fn check<T: Handle>(handle: *const T, name: &'static str) -> Result<*mut Tagged<T>, Fault> {
    // SAFETY: the caller's promise.
    let tag = required(unsafe { handle.cast::<[u8; 8]>().as_ref() }, name)?;
    if *tag == T::TAG { Ok(handle.cast_mut().cast()) } else { Err(Fault(UWC_ERROR_HANDLE, name)) }
}

/// # Safety
///
/// `handle` must be null, or a live handle of any type that nobody changes during `'a`.
#[inline]
pub(crate) unsafe fn get<'a, T: Handle + Sync>(
    handle: *const T,
    name: &'static str,
) -> Result<&'a T, Fault> {
    // SAFETY: the caller's promise, and the tag gives the type.
    unsafe { Ok(&(*check(handle, name)?).value) }
}

/// # Safety
///
/// `handle` must be null, or a live handle of any type that nobody else uses during `'a`.
#[inline]
pub(crate) unsafe fn get_mut<'a, T: Handle>(
    handle: *mut T,
    name: &'static str,
) -> Result<&'a mut T, Fault> {
    // SAFETY: the caller's promise, and the tag gives the type.
    unsafe { Ok(&mut (*check(handle, name)?).value) }
}

/// # Safety
///
/// `handle` must be null, or a live handle of any type that nobody uses again.
pub(crate) unsafe fn take<T: Handle>(handle: *mut T, name: &'static str) -> Result<T, Fault> {
    // SAFETY: the caller's promise. Clearing the tag catches many a use after this.
    unsafe {
        let tagged = check(handle, name)?;
        (&raw mut (*tagged).tag).write_volatile([0; 8]);
        Ok(Box::from_raw(tagged).value)
    }
}

/// The body of a function that frees a handle.
///
/// # Safety
///
/// As for [`take`].
pub(crate) unsafe fn free<T: Handle>(handle: *mut T, name: &'static str) -> uwc_status {
    call(|| {
        if !handle.is_null() {
            // SAFETY: the caller's promise.
            drop(unsafe { take(handle, name) }?);
        }
        Ok(())
    })
}
