//! A set of addresses, as a bit for each.

use alloc::vec;
use alloc::vec::Vec;
use core::ops::Range;

/// A set of the addresses in one range.
pub(super) struct AddressSet {
    start: u64,
    words: Vec<u64>,
}

impl AddressSet {
    pub(super) fn new(range: &Range<u64>) -> Self {
        Self { start: range.start, words: vec![0; (range.end - range.start).div_ceil(64) as usize] }
    }

    pub(super) fn contains(&self, address: u64) -> bool {
        let index = address.wrapping_sub(self.start);
        let word = usize::try_from(index / 64).ok().and_then(|word| self.words.get(word));
        word.is_some_and(|word| word >> (index % 64) & 1 == 1)
    }

    /// An address outside the range is ignored.
    pub(super) fn insert(&mut self, address: u64) {
        let index = address.wrapping_sub(self.start);
        let word = usize::try_from(index / 64).ok().and_then(|word| self.words.get_mut(word));
        word.into_iter().for_each(|word| *word |= 1 << (index % 64));
    }

    pub(super) fn insert_all(&mut self, range: Range<u64>) {
        let (mut index, end) = (self.index_of(range.start), self.index_of(range.end));
        while index < end {
            let count = (end - index).min(64 - index % 64);
            self.words[index / 64] |= u64::MAX >> (64 - count) << (index % 64);
            index += count;
        }
    }

    /// The first address of `range` that is in the set, or that is not. Else it is the range's end.
    pub(super) fn first(&self, is_in_set: bool, range: Range<u64>) -> u64 {
        let (mut index, end) = (self.index_of(range.start), self.index_of(range.end));
        while index < end {
            let word = if is_in_set { self.words[index / 64] } else { !self.words[index / 64] };
            match word >> (index % 64) {
                0 => index += 64 - index % 64,
                rest => {
                    return range
                        .end
                        .min(self.start + index as u64 + u64::from(rest.trailing_zeros()));
                }
            }
        }
        range.end
    }

    fn index_of(&self, address: u64) -> usize {
        address.saturating_sub(self.start).min(64 * self.words.len() as u64) as usize
    }
}
