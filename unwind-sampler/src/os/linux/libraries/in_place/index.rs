//! Searches a table of a loaded library without copying all of it.

use std::ops::Range;

use crate::os::memory;

/// Both kinds of index are sorted pairs of words: where a function starts, and where its entry is.
pub(super) const PAIR_BYTES: u64 = 8;

pub(super) fn word_at(address: u64) -> Option<i32> {
    memory::read_array(address as usize).map(i32::from_le_bytes)
}

/// The address of the last pair whose function starts at or below `address`. `function_of` gives
/// that start from the pair's address and its first word.
pub(super) fn search(
    pairs: Range<u64>,
    address: u64,
    function_of: impl Fn(u64, i32) -> u64,
) -> Option<u64> {
    let pair = |index: u64| pairs.start + index * PAIR_BYTES;
    let (mut low, mut high) = (0, pairs.end.saturating_sub(pairs.start) / PAIR_BYTES);
    while low < high {
        let middle = low + (high - low) / 2;
        if function_of(pair(middle), word_at(pair(middle))?) <= address {
            low = middle + 1;
        } else {
            high = middle;
        }
    }
    low.checked_sub(1).map(pair)
}
