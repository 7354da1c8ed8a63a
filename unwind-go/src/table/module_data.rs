//! The runtime's `moduledata`, which holds the addresses that the table counts from.
//!
//! A stripped file has no name for it, but it starts with pointers to the table and to its names.

use core::ops::Range;

use super::words::{u64_at, words};

/// Which word is the start of the code, and among which the start of the functions' data is. The
/// second has moved from release to release.
const TEXT: usize = 22;
const FUNCTION_DATA: Range<usize> = 38..WORDS;
const WORDS: usize = 48;

/// ELF's types of relocation that add the load address, on x86-64 and on AArch64.
const RELATIVE: [u64; 2] = [8, 1027];
const RELOCATION_BYTES: usize = 24;
/// Only a file that was made to be slow has more pointers to its table.
const MOST_CANDIDATES: usize = 16;

pub(super) struct ModuleData([u64; WORDS]);

impl ModuleData {
    /// Looks in one segment for that of the table at `table`, whose names are at `names`.
    pub(super) fn find(segment: &[u8], table: u64, names: u64) -> Option<Self> {
        let pointers = words(segment).filter(|&(_, word)| word == table).take(MOST_CANDIDATES);
        pointers
            .flat_map(|(offset, _)| {
                [Self::in_place(segment, offset), Self::relocated(segment, offset)]
            })
            .flatten()
            .find(|candidate| candidate.0[1] == names)
    }

    pub(super) fn text_start(&self) -> u64 {
        self.0[TEXT]
    }

    pub(super) fn function_data_candidates(&self) -> &[u64] {
        &self.0[FUNCTION_DATA]
    }

    fn in_place(segment: &[u8], offset: usize) -> Option<Self> {
        let mut fields = [0; WORDS];
        for (field, (_, word)) in fields.iter_mut().zip(words(segment.get(offset..)?)) {
            *field = word;
        }
        Some(Self(fields))
    }

    /// Some linkers leave pointers zero, for the loader to fill in. Then `addend` is in a list of
    /// relocations, which is sorted by their places.
    fn relocated(segment: &[u8], addend: usize) -> Option<Self> {
        let list = segment.get(addend.checked_sub(16)?..)?;
        let (start, mut fields) = (u64_at(list, 0)?, [0; WORDS]);
        for relocation in list.chunks_exact(RELOCATION_BYTES).take(WORDS) {
            let index = usize::try_from(u64_at(relocation, 0)?.wrapping_sub(start) / 8).ok();
            if let Some(field) = index.and_then(|index| fields.get_mut(index))
                && RELATIVE.contains(&u64_at(relocation, 8)?)
            {
                *field = u64_at(relocation, 16)?;
            }
        }
        Some(Self(fields))
    }
}
