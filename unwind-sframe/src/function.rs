//! One function's description, and its rows as they are stored.

use core::iter;
use core::ops::Range;

use crate::bytes::Bytes;

/// Version 1 does not say how long a repeated block is. It was used only for the PLT of x86-64.
const PLT_ENTRY_BYTES: u8 = 16;
/// A walk's work is bounded. Version 3 cannot count more either.
const MOST_ROWS: u64 = 65_535;

const IS_REPEATED: u8 = 0x10;
const IS_SIGNAL_FRAME: u8 = 0x80;

#[derive(Clone)]
pub(crate) struct Function<'a> {
    pub(crate) code: Range<u64>,
    /// The rows describe this many bytes, and then begin again.
    pub(crate) block_bytes: u64,
    pub(crate) is_signal_frame: bool,
    is_flexible: bool,
    start_size: usize,
    row_count: u64,
    rows: Bytes<'a>,
}

#[derive(Clone, Copy)]
pub(crate) struct StoredRow<'a> {
    /// From the start of the function, or of the repeated block.
    pub(crate) offset: u64,
    pub(crate) is_flexible: bool,
    pub(crate) counts_from_sp: bool,
    pub(crate) word_size: usize,
    pub(crate) words: Bytes<'a>,
}

impl<'a> Function<'a> {
    /// `fields` are those of its entry in the index that follow its size.
    pub(crate) fn new(
        version: u8,
        code: Range<u64>,
        mut fields: Bytes<'_>,
        all_rows: &'a [u8],
    ) -> Option<Self> {
        let mut rows = Bytes(all_rows.get(fields.size()?..)?);
        let (row_count, [info, kind, block_bytes]) = match version {
            1 => (fields.unsigned(4)?, fields.array().map(|[info]| [info, 0, PLT_ENTRY_BYTES])?),
            2 => (fields.unsigned(4)?, fields.array().map(|[info, block]| [info, 0, block])?),
            _ => (rows.unsigned(2)?, rows.array()?),
        };
        let block_bytes =
            if info & IS_REPEATED == 0 { code.end - code.start } else { block_bytes.into() };
        let (start_size, kind) = (info & 0xf, kind & 0x1f);
        (start_size <= 2 && kind <= 1 && block_bytes > 0 && row_count <= MOST_ROWS).then(|| Self {
            code,
            block_bytes,
            is_signal_frame: version >= 3 && info & IS_SIGNAL_FRAME != 0,
            is_flexible: kind == 1,
            start_size: 1 << start_size,
            row_count,
            rows,
        })
    }

    /// A row that cannot be read is `None`, and so may be any after it.
    pub(crate) fn rows(&self) -> impl Iterator<Item = Option<StoredRow<'a>>> + use<'a> {
        let Self { mut rows, start_size, is_flexible, .. } = *self;
        let next = move || {
            let (offset, [info]) = (rows.unsigned(start_size)?, rows.array()?);
            let word_size = Some(1 << (info >> 5 & 3)).filter(|&size| size <= 4)?;
            let words = rows.take(usize::from(info >> 1 & 0xf) * word_size)?;
            Some(StoredRow { offset, is_flexible, counts_from_sp: info & 1 == 1, word_size, words })
        };
        iter::repeat_with(next).take(self.row_count as usize)
    }
}
