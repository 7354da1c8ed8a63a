//! A whole table, and its index of functions.

use core::fmt;

use unwind_core::FileAddress;

use super::function::{Function, FunctionData};
use super::header::Header;

/// The table of one Go program or library. `B` holds the bytes of one of its file's segments.
#[derive(Clone)]
pub struct Pclntab<B> {
    pub(super) header: Header,
    /// The segment that holds the table, and the table's offset in it.
    pub(super) table: (B, usize),
    /// The same for the [`FunctionData`], if they were found.
    pub(super) data: Option<(B, u64)>,
}

impl<B: AsRef<[u8]>> Pclntab<B> {
    /// The function that holds `address`.
    pub fn function_at(&self, address: FileAddress) -> Option<Function<'_>> {
        let function = self.function(self.count_up_to(address)?.checked_sub(1)?)?;
        function.range().contains(&address).then_some(function)
    }

    /// All functions, in the order of their addresses.
    pub fn functions(&self) -> impl Iterator<Item = Function<'_>> {
        (0..self.header.function_count).filter_map(|index| self.function(index))
    }

    pub(crate) fn bytes(&self) -> &[u8] {
        self.table.0.as_ref().get(self.table.1..).unwrap_or_default()
    }

    /// How many functions start at or before `address`.
    fn count_up_to(&self, address: FileAddress) -> Option<usize> {
        let (mut low, mut high) = (0, self.header.function_count);
        while low < high {
            let middle = low + (high - low) / 2;
            if self.start_of(middle)? <= address.get() { low = middle + 1 } else { high = middle }
        }
        Some(low)
    }

    /// The index holds two numbers for each function: its start, and the offset of its record.
    fn index_number(&self, position: usize) -> Option<u64> {
        let Header { layout, functions, .. } = self.header;
        layout.address_at(self.bytes(), functions + position * layout.address_size())
    }

    pub(super) fn start_of(&self, index: usize) -> Option<u64> {
        self.header.text_start.checked_add(self.index_number(2 * index)?)
    }

    fn function(&self, index: usize) -> Option<Function<'_>> {
        let header = &self.header;
        let record = usize::try_from(self.index_number(2 * index + 1)?).ok()?;
        let data =
            self.data.as_ref().map(|(it, base)| FunctionData { bytes: it.as_ref(), base: *base });
        Some(Function {
            header,
            table: self.bytes(),
            data: data.unwrap_or_default(),
            fields: record.checked_add(header.functions + header.layout.address_size())?,
            start: self.start_of(index)?,
            end: self.start_of(index + 1)?,
        })
    }
}

impl<B> fmt::Debug for Pclntab<B> {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_struct("Pclntab").field("header", &self.header).finish_non_exhaustive()
    }
}
