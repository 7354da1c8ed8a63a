//! The search in `__unwind_info`: an index of pages, each a sorted list of functions.
//!
//! Offsets of code count from the module's header. An entry has no length and reaches to the next.

use core::ops::Range;

use unwind_core::Cause;

const VERSION: u32 = 1;
/// A page of whole offsets and encodings.
const REGULAR_PAGE: u32 = 2;
/// A page with 24 bits for each offset and 8 for the index of each encoding.
const COMPRESSED_PAGE: u32 = 3;

/// One function, or several neighbours that unwind alike.
pub(crate) struct Entry {
    pub(crate) code: Range<u32>,
    pub(crate) encoding: u32,
}

impl Entry {
    /// The `width` bits of the encoding from bit `low` up.
    pub(crate) fn field(&self, low: u32, width: u32) -> u32 {
        self.encoding >> low & ((1 << width) - 1)
    }

    pub(crate) fn mode(&self) -> u32 {
        self.field(24, 4)
    }
}

/// A list of records that have `N` words each.
#[derive(Clone, Copy)]
struct List<'a, const N: usize>(&'a [[[u8; 4]; N]]);

impl<'a, const N: usize> List<'a, N> {
    fn at(bytes: &'a [u8], offset: u32, count: u32) -> Option<Self> {
        let (records, _) = bytes.get(offset as usize..)?.as_chunks().0.as_chunks();
        records.get(..count as usize).map(Self)
    }

    fn get(self, index: usize) -> Option<[u32; N]> {
        Some(self.0.get(index)?.map(u32::from_le_bytes))
    }

    /// The last record that starts at or below `offset`, and the one after it.
    fn around(
        self,
        offset: u32,
        start_of: impl Fn([u32; N]) -> u32,
    ) -> (Option<[u32; N]>, Option<[u32; N]>) {
        let after =
            self.0.partition_point(|record| start_of(record.map(u32::from_le_bytes)) <= offset);
        (self.get(after.wrapping_sub(1)), self.get(after))
    }
}

fn words<const N: usize>(bytes: &[u8]) -> Option<[u32; N]> {
    List::at(bytes, 0, 1)?.get(0)
}

pub(crate) struct Table<'a> {
    bytes: &'a [u8],
    /// The encodings that compressed pages share.
    common: List<'a, 1>,
    /// Each page's first function and place. The last record only says where the code ends.
    index: List<'a, 3>,
}

impl<'a> Table<'a> {
    pub(crate) fn read(bytes: &'a [u8]) -> Result<Self, Cause> {
        let read = || {
            let [VERSION, common_at, common_count, _, _, index_at, index_count] = words(bytes)?
            else {
                return None;
            };
            let common = List::at(bytes, common_at, common_count)?;
            Some(Self { bytes, common, index: List::at(bytes, index_at, index_count)? })
        };
        read().ok_or(Cause::BadTables)
    }

    pub(crate) fn first_function(&self) -> Option<u32> {
        self.index.get(0).map(|[start, ..]| start)
    }

    pub(crate) fn entry_at(&self, offset: u32) -> Result<Option<Entry>, Cause> {
        let (Some([start, page_at, _]), Some([end, ..])) =
            self.index.around(offset, |[start, ..]| start)
        else {
            return Ok(None);
        };
        let page = self.bytes.get(page_at as usize..).ok_or(Cause::BadTables)?;
        let entry = self.entry_in_page(page, start..end, offset).ok_or(Cause::BadTables)?;
        Ok(Some(entry))
    }

    fn entry_in_page(&self, page: &[u8], code: Range<u32>, offset: u32) -> Option<Entry> {
        // Each of a page's lists is given by 16 bits for its place and 16 for its length.
        let (place, length) = (|list: u32| list & 0xffff, |list: u32| list >> 16);
        match words(page)? {
            [REGULAR_PAGE, entries] => {
                let entries = List::at(page, place(entries), length(entries))?;
                let (found, next) = entries.around(offset, |[start, _]| start);
                let [start, encoding] = found?;
                Some(Entry { code: start..next.map_or(code.end, |[end, _]| end), encoding })
            }
            [COMPRESSED_PAGE, entries] => {
                let start_of = |[entry]: [u32; 1]| code.start.wrapping_add(entry & 0xff_ffff);
                let entries = List::at(page, place(entries), length(entries))?;
                let (found, next) = entries.around(offset, start_of);
                let index = (found?[0] >> 24) as usize;
                let [encoding] = self.common.get(index).or_else(|| {
                    let [_, _, own] = words(page)?;
                    List::at(page, place(own), length(own))?.get(index - self.common.0.len())
                })?;
                Some(Entry { code: start_of(found?)..next.map_or(code.end, start_of), encoding })
            }
            _ => None,
        }
    }
}
