//! The table's header, which says where its parts are.

use super::Error;
use super::words::{u32_at, u64_at};

/// The layouts, by the release that brought each.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub(super) enum Layout {
    /// Addresses are pointers.
    Go116,
    /// Addresses are 32-bit offsets from the start of the code, or of the functions' data.
    Go118,
    /// Functions and inlined calls have a first line.
    Go120,
}

impl Layout {
    /// That of the header which starts with this word: the magic number, two zeroes, the size of
    /// the smallest instruction and that of a pointer.
    pub(super) fn of(first_word: u64) -> Option<Self> {
        match first_word.to_le_bytes() {
            [magic, 0xff, 0xff, 0xff, 0, 0, 1 | 2 | 4, 8] => match magic {
                0xfa => Some(Self::Go116),
                0xf0 => Some(Self::Go118),
                0xf1 => Some(Self::Go120),
                _ => None,
            },
            _ => None,
        }
    }

    /// The size of an address or an offset in the index, and at the start of a function.
    pub(super) fn address_size(self) -> usize {
        if self == Self::Go116 { 8 } else { 4 }
    }

    pub(super) fn address_at(self, bytes: &[u8], offset: usize) -> Option<u64> {
        if self == Self::Go116 {
            u64_at(bytes, offset)
        } else {
            u32_at(bytes, offset).map(u64::from)
        }
    }
}

/// Its parts are given as offsets from its own start.
#[derive(Clone, Copy, Debug)]
pub(super) struct Header {
    pub(super) layout: Layout,
    /// The unit in which the table counts distances in the code.
    pub(super) quantum: u8,
    pub(super) function_count: usize,
    /// What the index counts from. From Go 1.26 on the header leaves it zero.
    pub(super) text_start: u64,
    pub(super) names: usize,
    /// For each compilation unit, the offsets of its files' names.
    pub(super) units: usize,
    pub(super) files: usize,
    /// The values that change along a function: its frame's size, its line, and so on.
    pub(super) values: usize,
    /// The sorted index of the functions, and then their records.
    pub(super) functions: usize,
}

impl Header {
    pub(super) fn parse(table: &[u8]) -> Result<Self, Error> {
        let layout = u64_at(table, 0).and_then(Layout::of).ok_or(Error::NotFound)?;
        let word = |index: usize| u64_at(table, 8 * index).ok_or(Error::Damaged);
        let size = |index| {
            let size = usize::try_from(word(index)?).ok();
            size.filter(|&size| size > 0 && size < table.len()).ok_or(Error::Damaged)
        };
        let (text_start, first) = if layout == Layout::Go116 { (0, 3) } else { (word(3)?, 4) };
        let header = Self {
            layout,
            quantum: word(0)?.to_le_bytes()[6],
            function_count: size(1)?,
            text_start,
            names: size(first)?,
            units: size(first + 1)?,
            files: size(first + 2)?,
            values: size(first + 3)?,
            functions: size(first + 4)?,
        };
        let Self { names, units, files, values, functions, .. } = header;
        // The index ends with the address at which the last function does.
        let is_whole =
            (table.len() - functions) / (2 * layout.address_size()) > header.function_count;
        let is_sound = is_whole && [names, units, files, values, functions].is_sorted();
        if is_sound { Ok(header) } else { Err(Error::Damaged) }
    }
}
