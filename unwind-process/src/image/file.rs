//! A file's bytes, mapped into memory that we own.

use std::fs::{self, File};
use std::io;
use std::path::Path;

use bytes::Bytes;
use memmap2::Mmap;

pub(crate) fn open(path: &Path) -> io::Result<Bytes> {
    // Paths come from recordings, and opening a FIFO or a device could block for ever.
    if !fs::metadata(path)?.is_file() {
        return Err(io::Error::other("not a regular file"));
    }
    map(&File::open(path)?)
}

#[allow(unsafe_code)]
pub(crate) fn map(file: &File) -> io::Result<Bytes> {
    // SAFETY: the mapping is read-only, and every read of it is bounds-checked. That nobody
    // rewrites the file in place meanwhile is a documented duty of the caller, the same that
    // the dynamic loader relies on.
    let mapping = unsafe { Mmap::map(file) }?;
    Ok(Bytes::from_owner(mapping))
}

/// `size` bytes from `offset`, if all of them are there.
pub(crate) fn slice(bytes: &Bytes, offset: u64, size: u64) -> Option<Bytes> {
    let start = usize::try_from(offset).ok()?;
    let end = start.checked_add(usize::try_from(size).ok()?)?;
    (end <= bytes.len()).then(|| bytes.slice(start..end))
}

/// As many of them as there are, if `offset` is there.
pub(crate) fn slice_up_to(bytes: &Bytes, offset: u64, size: u64) -> Option<Bytes> {
    slice(bytes, offset, size.min((bytes.len() as u64).checked_sub(offset)?))
}
