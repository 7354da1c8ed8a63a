//! Copies the ARM exception-table entry for one function out of a loaded library.

use std::ops::Range;

use unwind_core::{Answer, FileAddress, Step, Unwinder};
use unwind_dwarf::DwarfScratch;
use unwind_ehabi::{BareEhabi, Ehabi};

use super::index::{self, word_at};
use crate::arch::Native;
use crate::os::memory;

/// Two entries of the index, and the longest that one in `.ARM.extab` can be.
pub(super) const BUFFER_BYTES: usize = 16 + 4 * 257;

const CANTUNWIND: i32 = 1;

/// The tables, with the scratch type that the default chain gives to all of its tables.
pub(super) struct CopiedEntry<'a>(BareEhabi<'a>);

impl Unwinder<Native> for CopiedEntry<'_> {
    type Scratch = DwarfScratch;

    fn step(&self, step: &mut Step<'_, Native>, _: &mut DwarfScratch) -> Answer {
        self.0.step(step, &mut ())
    }
}

/// Where the `word` at `address` points: its low 31 bits are a signed distance from itself.
fn target_of(address: u64, word: i32) -> u64 {
    (address as u32).wrapping_add_signed(word << 1 >> 1).into()
}

/// Tables that hold only the entry for `address`. Their addresses are those of the process.
pub(super) fn copy_entry<'a>(
    entries: &Range<u64>,
    address: u64,
    buffer: &'a mut [u8; BUFFER_BYTES],
) -> Option<CopiedEntry<'a>> {
    let entry = index::search(entries.clone(), address, |entry, word| target_of(entry, word) & !1)?;
    let (pairs, extab) = buffer.split_first_chunk_mut::<16>()?;
    // An entry ends where the next begins, so that one is copied too, but made to say nothing.
    let size = if entries.end - entry >= 16 { 16 } else { 8 };
    memory::read(entry as usize, pairs.get_mut(..size)?);
    *pairs.last_chunk_mut()? = CANTUNWIND.to_le_bytes();

    let second = word_at(entry + 4).filter(|&word| word != CANTUNWIND)?;
    let mut tables = Ehabi::new(pairs.get(..size)?, FileAddress::new(entry));
    // With its top bit set, the word holds the opcodes itself.
    if second >= 0 {
        let address = target_of(entry + 4, second);
        tables = tables
            .with_extab(memory::read_into(address as usize, extab), FileAddress::new(address));
    }
    Some(CopiedEntry(tables.bare()))
}
