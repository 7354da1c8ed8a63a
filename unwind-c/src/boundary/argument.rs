//! C's strings, arrays, ranges and numbered choices as Rust values.

use std::borrow::Cow;
use std::ffi::{CStr, CString, c_char, c_void};
use std::ops::Range;
use std::path::PathBuf;
use std::slice;

use unwind_process::linux::MappingName;

use super::{Fault, UWC_ERROR_ARGUMENT, UWC_ERROR_NULL};

/// Insists on an argument that may not be null.
pub(crate) fn required<T>(value: Option<T>, name: &'static str) -> Result<T, Fault> {
    value.ok_or(Fault(UWC_ERROR_NULL, name))
}

/// # Safety
///
/// `pointer` must be null, or a string that lasts for `'a`.
#[inline]
pub(crate) unsafe fn text<'a>(pointer: *const c_char) -> Option<Cow<'a, str>> {
    // SAFETY: the caller's promise.
    (!pointer.is_null()).then(|| unsafe { CStr::from_ptr(pointer) }.to_string_lossy())
}

/// # Safety
///
/// `pointer` must be null, or a string.
pub(crate) unsafe fn path(pointer: *const c_char) -> Option<PathBuf> {
    // SAFETY: the caller's promise.
    let bytes = (!pointer.is_null()).then(|| unsafe { CStr::from_ptr(pointer) }.to_bytes());
    bytes.map(|bytes| MappingName::new(bytes).to_path())
}

/// An array, which may be null if it is empty.
///
/// # Safety
///
/// `pointer` must be null, or have `count` elements that last for `'a`.
pub(crate) unsafe fn array<'a, T>(
    pointer: *const T,
    count: usize,
    name: &'static str,
) -> Result<&'a [T], Fault> {
    if count == 0 {
        return Ok(&[]);
    }
    check_array(pointer, count, size_of::<T>(), name)?;
    // SAFETY: the caller's promise, and the check.
    Ok(unsafe { slice::from_raw_parts(pointer, count) })
}

/// The bytes of the code at `range`, unless they were not given.
///
/// # Safety
///
/// `pointer` must be null, or have a byte for each address that lasts for `'a`.
pub(crate) unsafe fn code_bytes<'a>(
    pointer: *const c_void,
    range: &Range<u64>,
) -> Result<Option<&'a [u8]>, Fault> {
    let length = usize::try_from(range.end - range.start).unwrap_or(usize::MAX);
    // SAFETY: the caller's promise.
    (!pointer.is_null()).then(|| unsafe { array(pointer.cast(), length, "code") }).transpose()
}

/// Refuses what cannot be an array of `count` elements that lie `stride` bytes apart.
#[inline]
pub(crate) fn check_array<T>(
    pointer: *const T,
    count: usize,
    stride: usize,
    name: &'static str,
) -> Result<(), Fault> {
    let bytes = count.checked_mul(stride).filter(|&bytes| bytes <= isize::MAX as usize);
    match bytes.and_then(|bytes| pointer.addr().checked_add(bytes)) {
        _ if pointer.is_null() && count > 0 => Err(Fault(UWC_ERROR_NULL, name)),
        Some(_) if pointer.is_aligned() => Ok(()),
        _ => Err(Fault(UWC_ERROR_ARGUMENT, name)),
    }
}

pub(crate) fn range(start: u64, end: u64) -> Result<Range<u64>, Fault> {
    if start <= end { Ok(start..end) } else { Err(Fault(UWC_ERROR_ARGUMENT, "end")) }
}

/// The value that C's `number` stands for, in a list of numbers with their values.
#[inline]
pub(crate) fn choice<T: Copy>(
    number: impl Into<u32>,
    choices: &[(u32, T)],
    name: &'static str,
) -> Result<T, Fault> {
    let number = number.into();
    let found = choices.iter().find(|choice| choice.0 == number);
    found.map(|choice| choice.1).ok_or(Fault(UWC_ERROR_ARGUMENT, name))
}

/// Text for C. A name from a damaged file may hold a zero, which would cut it short unnoticed.
pub(crate) fn c_string(bytes: &[u8]) -> CString {
    let bytes: Vec<u8> = bytes.iter().map(|&byte| if byte == 0 { b'?' } else { byte }).collect();
    CString::new(bytes).unwrap_or_default()
}
