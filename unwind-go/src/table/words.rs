//! Checked reads of little-endian numbers and of strings.

pub(super) fn u32_at(bytes: &[u8], offset: usize) -> Option<u32> {
    bytes.get(offset..)?.first_chunk().copied().map(u32::from_le_bytes)
}

pub(super) fn u64_at(bytes: &[u8], offset: usize) -> Option<u64> {
    bytes.get(offset..)?.first_chunk().copied().map(u64::from_le_bytes)
}

/// The aligned words of some bytes, with their offsets.
pub(super) fn words(bytes: &[u8]) -> impl Iterator<Item = (usize, u64)> + Clone {
    (0..).step_by(8).zip(bytes.chunks_exact(8).filter_map(|word| u64_at(word, 0)))
}

/// Instances of generic functions have names of several KiB, but not of this many bytes.
const LONGEST_STRING: usize = 64 << 10;

/// The text from `offset` up to the next zero.
pub(super) fn string_at(bytes: &[u8], offset: u32) -> Option<&str> {
    let rest = bytes.get(usize::try_from(offset).ok()?..)?;
    let rest = rest.get(..LONGEST_STRING).unwrap_or(rest);
    core::ffi::CStr::from_bytes_until_nul(rest).ok()?.to_str().ok()
}
