//! The bytes of the tables, in the terms that both architectures share.

use core::ops::{Deref, Range};

use unwind_core::Cause;

/// One entry of `.pdata`.
#[derive(Clone, Debug, PartialEq, Eq)]
pub(crate) struct Function {
    /// The RVAs of the function, or of one part of it.
    pub(crate) code: Range<u32>,
    /// The RVA of its unwind record. The low bits can say that it is something else.
    pub(crate) unwind_data: u32,
}

pub(crate) struct Tables<'a> {
    pub(crate) pdata: &'a [u8],
    pub(crate) sections: &'a dyn Sections,
}

/// Hides the type that holds the bytes, so that the decoders are compiled only once.
pub(crate) trait Sections {
    fn bytes_from(&self, rva: u32) -> Option<&[u8]>;
}

impl<D: Deref<Target = [u8]>> Sections for &[(u32, D)] {
    fn bytes_from(&self, rva: u32) -> Option<&[u8]> {
        self.iter().find_map(|(start, bytes)| {
            bytes.get(rva.checked_sub(*start)? as usize..).filter(|rest| !rest.is_empty())
        })
    }
}

impl<'a> Tables<'a> {
    /// The words of the last entry that starts at or below `rva`. The entries are sorted.
    pub(crate) fn entry_before<const WORDS: usize>(&self, rva: u32) -> Option<[u32; WORDS]> {
        let (entries, _) = self.pdata.as_chunks::<4>().0.as_chunks::<WORDS>();
        let words = |entry: &[[u8; 4]; WORDS]| entry.map(u32::from_le_bytes);
        let after = entries.partition_point(|entry| words(entry)[0] <= rva);
        entries.get(after.checked_sub(1)?).map(words)
    }

    pub(crate) fn reader_at(&self, rva: u32) -> Result<Reader<'a>, Cause> {
        self.sections.bytes_from(rva).map(Reader).ok_or(Cause::BadTables)
    }
}

/// Takes bytes from the front of a record. It fails at the end of the record's section.
#[derive(Clone, Copy)]
pub(crate) struct Reader<'a>(pub(crate) &'a [u8]);

impl<'a> Reader<'a> {
    pub(crate) fn array<const N: usize>(&mut self) -> Result<[u8; N], Cause> {
        let (first, rest) = self.0.split_first_chunk().ok_or(Cause::BadTables)?;
        self.0 = rest;
        Ok(*first)
    }

    pub(crate) fn bytes(&mut self, count: usize) -> Result<&'a [u8], Cause> {
        self.0.split_off(..count).ok_or(Cause::BadTables)
    }

    pub(crate) fn u16(&mut self) -> Result<u16, Cause> {
        self.array().map(u16::from_le_bytes)
    }

    pub(crate) fn u32(&mut self) -> Result<u32, Cause> {
        self.array().map(u32::from_le_bytes)
    }
}
