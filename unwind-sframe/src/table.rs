//! The section's header, and its sorted index of functions.

use core::fmt;
use core::ops::Range;

use unwind_core::{Architecture, FileAddress, LoadBias};

use crate::Error;
use crate::bytes::Bytes;
use crate::function::Function;

const MAGIC: [u8; 2] = [0xe2, 0xde];
const IS_SORTED: u8 = 1;
/// A function's start counts from its own field, and not from the section's start.
const STARTS_COUNT_FROM_FIELD: u8 = 4;

/// One file's `.sframe`. It is an unwinder, which knows no address on another architecture.
#[derive(Clone, Copy)]
pub struct Sframe<'a> {
    version: u8,
    pub(crate) architecture: Architecture,
    /// Where x86-64 has its return address, which its rows leave out. It is 0 on AArch64.
    pub(crate) fixed_return_offset: i8,
    pub(crate) index: &'a [u8],
    rows: &'a [u8],
    /// What the first function's start counts from, and how much further each next one's does.
    origin: (u64, u64),
    pub(crate) bias: LoadBias,
}

impl<'a> Sframe<'a> {
    /// The table in `section`, which the file has at `address`. `PT_GNU_SFRAME` gives the same bytes.
    ///
    /// # Errors
    ///
    /// If the header or the index is of no use. Damage to a function's rows shows when it is unwound.
    pub fn new(section: &'a [u8], address: FileAddress) -> Result<Self, Error> {
        let mut header = Bytes(section.strip_prefix(&MAGIC).ok_or(Error::NotSframe)?);
        let [version, flags, architecture, _, fixed_return_offset, extra_bytes] =
            header.array().ok_or(Error::CutShort)?;
        let architecture = match (version, architecture) {
            (0 | 4.., _) => return Err(Error::Version(version)),
            (_, 2) => Architecture::Aarch64,
            (_, 3) => Architecture::X86_64,
            _ => return Err(Error::Architecture(architecture)),
        };
        let mut parts = || {
            let [functions, _, _, index, rows] = [(); 5].map(|()| header.size());
            let body = header.0.get(extra_bytes.into()..)?;
            let index = body.get(index?..)?;
            let index_offset = section.len() - index.len();
            let index = index.get(..functions?.checked_mul(entry_bytes(version))?)?;
            Some((index_offset as u64, index, body.get(rows?..)?))
        };
        let (index_offset, index, rows) = parts().ok_or(Error::CutShort)?;
        if flags & IS_SORTED == 0 && !index.is_empty() {
            return Err(Error::Unsorted);
        }
        let origin = match flags & STARTS_COUNT_FROM_FIELD {
            0 => (address.get(), 0),
            _ => (address.get().wrapping_add(index_offset), entry_bytes(version) as u64),
        };
        let fixed_return_offset = fixed_return_offset.cast_signed();
        Ok(Self {
            version,
            architecture,
            fixed_return_offset,
            index,
            rows,
            origin,
            bias: LoadBias::new(0),
        })
    }

    /// The unwinder for a file that is loaded with `bias`.
    #[must_use]
    pub const fn loaded_at(self, bias: LoadBias) -> Self {
        Self { bias, ..self }
    }

    /// The code described by the entry that covers `address`.
    pub fn entry_at(&self, address: FileAddress) -> Option<Range<FileAddress>> {
        let (code, _) = self.entry_covering(address.get())?;
        Some(FileAddress::new(code.start)..FileAddress::new(code.end))
    }

    /// The inner `None` is for a function whose description is damaged.
    pub(crate) fn function_at(&self, address: u64) -> Option<Option<Function<'a>>> {
        let (code, rest) = self.entry_covering(address)?;
        Some(Function::new(self.version, code, rest, self.rows))
    }

    fn entry_covering(&self, address: u64) -> Option<(Range<u64>, Bytes<'a>)> {
        let (mut low, mut high) = (0, self.index.len() / entry_bytes(self.version));
        while low < high {
            let middle = low.midpoint(high);
            if self.entry(middle)?.0.start <= address { low = middle + 1 } else { high = middle }
        }
        self.entry(low.checked_sub(1)?).filter(|(code, _)| code.contains(&address))
    }

    /// Its code, and the rest of its fields.
    fn entry(&self, number: usize) -> Option<(Range<u64>, Bytes<'a>)> {
        let mut fields = Bytes(self.index.get(number * entry_bytes(self.version)..)?);
        let origin = self.origin.0.wrapping_add(number as u64 * self.origin.1);
        let start =
            origin.wrapping_add_signed(fields.signed(if self.version < 3 { 4 } else { 8 })?);
        Some((start..start.saturating_add(fields.unsigned(4)?), fields))
    }

    pub(crate) fn origin(&self) -> u64 {
        self.origin.0
    }
}

fn entry_bytes(version: u8) -> usize {
    match version {
        1 => 17,
        2 => 20,
        _ => 16,
    }
}

impl fmt::Debug for Sframe<'_> {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_struct("Sframe").field("version", &self.version).finish_non_exhaustive()
    }
}
