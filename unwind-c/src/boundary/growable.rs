//! Structs that start with their size, so that a program and the library may differ in age.
//!
//! Fields that the program's header lacks read as zero. Fields that the library lacks must be zero
//! in what it reads, and become zero in what it writes.

use std::mem::MaybeUninit;
use std::ptr;

use super::{Fault, UWC_ERROR_NULL, UWC_ERROR_SIZE};

/// A larger size is taken for a struct that was never prepared.
const MAX_SIZE: usize = 4096;

/// # Safety
///
/// The type must be `repr(C)`, start with its size as a `usize`, and be valid with any bytes. It must
/// not end in padding, where a later field would go unnoticed.
pub(crate) unsafe trait Growable: Copy {
    /// Its size in the first release. When you add a field, set this to that field's offset.
    const FIRST_SIZE: usize = size_of::<Self>();
}

#[inline]
pub(crate) fn check_size(
    size: usize,
    first_size: usize,
    name: &'static str,
) -> Result<usize, Fault> {
    if (first_size..=MAX_SIZE).contains(&size) {
        Ok(size)
    } else {
        Err(Fault(UWC_ERROR_SIZE, name))
    }
}

/// # Safety
///
/// `pointer` must be null, or point to a size.
#[inline]
pub(crate) unsafe fn size_at<T: Growable>(
    pointer: *const T,
    name: &'static str,
) -> Result<usize, Fault> {
    if pointer.is_null() {
        return Err(Fault(UWC_ERROR_NULL, name));
    }
    // SAFETY: the caller's promise.
    check_size(unsafe { pointer.cast::<usize>().read_unaligned() }, T::FIRST_SIZE, name)
}

/// # Safety
///
/// `pointer` must be null, or point to as many bytes as its size says.
#[inline]
pub(crate) unsafe fn read<T: Growable>(pointer: *const T, name: &'static str) -> Result<T, Fault> {
    let (bytes, mut value) = (pointer.cast::<u8>(), MaybeUninit::<T>::zeroed());
    // SAFETY: the caller's promise, and any bytes are a valid `T`.
    unsafe {
        let size = size_at(pointer, name)?;
        if (size_of::<T>()..size).any(|offset| bytes.add(offset).read() != 0) {
            return Err(Fault(UWC_ERROR_SIZE, name));
        }
        ptr::copy_nonoverlapping(bytes, value.as_mut_ptr().cast(), size.min(size_of::<T>()));
        Ok(value.assume_init())
    }
}

/// As [`read`], and null stands for the defaults.
///
/// # Safety
///
/// As for [`read`].
pub(crate) unsafe fn read_or_default<T: Growable>(
    pointer: *const T,
    name: &'static str,
) -> Result<T, Fault> {
    // SAFETY: the caller's promise, and any bytes are a valid `T`.
    unsafe { if pointer.is_null() { Ok(std::mem::zeroed()) } else { read(pointer, name) } }
}

/// Writes all but the size, which stays the program's.
///
/// # Safety
///
/// `pointer` must be null, or have room for as many bytes as its size says.
#[inline]
pub(crate) unsafe fn write<T: Growable>(
    pointer: *mut T,
    value: &T,
    name: &'static str,
) -> Result<(), Fault> {
    // SAFETY: the caller's promise.
    unsafe {
        let size = size_at(pointer, name)?;
        write_resized(pointer, size, value);
        pointer.cast::<usize>().write_unaligned(size);
    }
    Ok(())
}

/// Writes `value`, cut short or padded with zeroes to `size` bytes.
///
/// # Safety
///
/// `pointer` must have room for `size` bytes.
#[inline(always)]
pub(crate) unsafe fn write_resized<T: Copy>(pointer: *mut T, size: usize, value: &T) {
    let (bytes, known) = (pointer.cast::<u8>(), size.min(size_of::<T>()));
    // SAFETY: the caller's promise.
    unsafe {
        if size == size_of::<T>() {
            return pointer.write_unaligned(*value);
        }
        ptr::copy_nonoverlapping(ptr::from_ref(value).cast(), bytes, known);
        bytes.add(known).write_bytes(0, size - known);
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    /// The second version of a struct that had two words.
    #[derive(Clone, Copy, Debug, PartialEq)]
    #[repr(C)]
    struct Grown([usize; 3]);

    // SAFETY: it is all words.
    unsafe impl Growable for Grown {
        const FIRST_SIZE: usize = 2 * WORD;
    }

    const WORD: usize = size_of::<usize>();

    #[test]
    fn an_older_program_is_read_and_written_only_as_far_as_its_size() {
        let mut old = [2 * WORD, 5, 99];
        // SAFETY: the array is larger than its size says.
        unsafe {
            assert_eq!(read::<Grown>(old.as_ptr().cast(), "").unwrap(), Grown([2 * WORD, 5, 0]));
            write(old.as_mut_ptr().cast(), &Grown([0, 6, 7]), "").unwrap();
        }
        assert_eq!(old, [2 * WORD, 6, 99]);
    }
}
