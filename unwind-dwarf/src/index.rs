//! Finds the FDE for an address, in the table of `.eh_frame_hdr` or in one of the same form.

use arrayvec::ArrayVec;

use crate::constants::pointer;
use crate::reader::{AddressSize, Reader};

/// The only form of table that linkers write: 32-bit distances from the header.
const TABLE_ENCODING: u8 = pointer::DATAREL | pointer::SDATA4;

/// Where a function starts and where its FDE is, as two little-endian `i32`s.
pub(crate) type Pair = [u8; 8];

/// The fields of `.eh_frame_hdr`.
pub(crate) struct Header {
    pub(crate) eh_frame_address: u64,
    /// Where the pairs lie in the header's bytes, if it has usable ones.
    pub(crate) table: Option<core::ops::Range<usize>>,
}

impl Header {
    pub(crate) fn parse(bytes: &[u8], address: u64, size: AddressSize) -> Option<Self> {
        let mut reader = Reader(bytes);
        let [1, pointer_encoding, count_encoding, table_encoding] = reader.array()? else {
            return None;
        };
        let eh_frame_address = reader.pointer(pointer_encoding, size, address.wrapping_add(4))?;
        let table = reader.encoded_value(count_encoding, size).and_then(|count| {
            let start = bytes.len() - reader.0.len();
            let pairs = reader.take(count.checked_mul(size_of::<Pair>() as u64)?)?;
            (table_encoding == TABLE_ENCODING && count > 0).then_some(start..start + pairs.len())
        });
        Some(Self { eh_frame_address, table })
    }
}

/// Pairs in the order of their functions' addresses.
#[derive(Debug, Clone, Copy)]
pub(crate) struct Index<'a> {
    pub(crate) pairs: &'a [Pair],
    /// The address that functions are measured from.
    pub(crate) code_base: u64,
    /// The section offset that FDEs are measured from.
    pub(crate) fde_base: u64,
}

impl Index<'_> {
    /// The position of the last function that starts at or below `address`.
    #[inline]
    pub(crate) fn search(&self, address: u64, hints: &mut Hints) -> Option<usize> {
        let distance = address.wrapping_sub(self.code_base) as i64;
        let starts_below = |pair: &Pair| i64::from(start(pair)) <= distance;

        let hint = hints.slot(address)?;
        let from = (usize::from(*hint) * Hints::PAIRS_PER_UNIT).saturating_sub(Hints::WINDOW / 2);
        if let Some(window @ [first, .., last]) =
            self.pairs.get(from..).and_then(<[_]>::first_chunk::<{ Hints::WINDOW }>)
            && starts_below(first) & !starts_below(last)
        {
            return (from + partition_point(window, starts_below)).checked_sub(1);
        }
        let position = partition_point(self.pairs, starts_below).checked_sub(1)?;
        *hint = (position / Hints::PAIRS_PER_UNIT) as u16;
        Some(position)
    }

    /// The same as [`search`](Self::search), for a caller that has no hints.
    pub(crate) fn search_afresh(&self, address: u64) -> Option<usize> {
        let distance = address.wrapping_sub(self.code_base) as i64;
        self.pairs.partition_point(|pair| i64::from(start(pair)) <= distance).checked_sub(1)
    }

    /// Where the first function after `address` starts.
    pub(crate) fn start_after(&self, address: u64) -> Option<u64> {
        let pair = self.pairs.get(self.search_afresh(address).map_or(0, |last| last + 1))?;
        Some(self.code_base.wrapping_add_signed(start(pair).into()))
    }

    #[inline]
    pub(crate) fn fde_offset(&self, position: usize) -> Option<usize> {
        let [.., a, b, c, d] = *self.pairs.get(position)?;
        usize::try_from(self.fde_base.wrapping_add(i32::from_le_bytes([a, b, c, d]) as u64)).ok()
    }

    /// The position before this one, if its function starts at the same address. That happens when
    /// one of the two is empty, and either may be the one that covers the address.
    pub(crate) fn duplicate_before(&self, position: usize) -> Option<usize> {
        let before = position.checked_sub(1)?;
        (start(self.pairs.get(before)?) == start(self.pairs.get(position)?)).then_some(before)
    }
}

/// Does what `slice::partition_point` does, but splits the range in four at each round. The table is
/// seldom in the processor's cache, and three loads at once take no longer than one.
#[inline(always)]
fn partition_point(pairs: &[Pair], is_below: impl Fn(&Pair) -> bool) -> usize {
    let is_below = |position| usize::from(pairs.get(position).is_some_and(&is_below));
    let (mut low, mut length) = (0, pairs.len());
    while length > 3 {
        let quarter = length / 4;
        low += quarter * (1..4).map(|nth| is_below(low + nth * quarter)).sum::<usize>();
        length -= 3 * quarter;
    }
    low + (0..length).map(|nth| is_below(low + nth)).sum::<usize>()
}

#[inline]
fn start(&[a, b, c, d, ..]: &Pair) -> i32 {
    i32::from_le_bytes([a, b, c, d])
}

/// Remembers where earlier searches ended, because a new address is mostly near one that has
/// been seen before. A hint is checked against the table, so a stale one does no harm.
#[derive(Debug, Clone, Default)]
pub(crate) struct Hints(ArrayVec<u16, { Self::COUNT }>);

impl Hints {
    const COUNT: usize = 4096;
    const BYTES_PER_HINT: u64 = 4096;
    const PAIRS_PER_UNIT: usize = 4;
    /// How many pairs around a hint are searched.
    const WINDOW: usize = 32;

    /// The hints are zeroed at their first use. Zeros that are there from the start would be written
    /// twice, since a scratch is made on the stack and then moved.
    #[inline]
    fn slot(&mut self, address: u64) -> Option<&mut u16> {
        while self.0.try_push(0).is_ok() {}
        self.0.get_mut((address / Self::BYTES_PER_HINT) as usize % Self::COUNT)
    }
}

/// Indexes a section. Gives the pairs and their `code_base`; their `fde_base` is 0.
#[cfg(feature = "alloc")]
pub(crate) fn build(section: crate::entry::Section<'_>) -> (alloc::vec::Vec<Pair>, u64) {
    let mut code_base = None;
    let pairs = section.fdes().filter_map(|(offset, fde)| {
        let distance = fde.code.start.wrapping_sub(*code_base.get_or_insert(fde.code.start));
        let distance = i32::try_from(distance as i64).ok()? as u32;
        let offset = i32::try_from(offset).ok()?;
        Some((u64::from(distance) | (offset as u64) << 32).to_le_bytes())
    });
    let mut pairs: alloc::vec::Vec<Pair> = pairs.collect();
    pairs.sort_unstable_by_key(start);
    pairs.shrink_to_fit();
    (pairs, code_base.unwrap_or(0))
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn the_search_by_quarters_agrees_with_that_by_halves() {
        let pairs: [Pair; 90] = core::array::from_fn(|index| (index as u64).to_le_bytes());
        for (length, limit) in (0..=90).flat_map(|length| (0..=91).map(move |n| (length, n))) {
            let (pairs, is_below) = (&pairs[..length], |pair: &Pair| start(pair) < limit);
            assert_eq!(partition_point(pairs, is_below), pairs.partition_point(is_below));
        }
    }
}
