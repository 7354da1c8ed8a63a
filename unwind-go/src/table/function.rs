//! One function's record.

use core::fmt;
use core::ops::Range;

use unwind_core::FileAddress;

use super::header::{Header, Layout};
use super::values::Values;
use super::words::{string_at, u32_at};

/// The fields that follow a record's address, counted in 32-bit words.
#[derive(Clone, Copy)]
pub(super) enum Field {
    Name = 0,
    FrameSizes = 3,
    Files = 4,
    Lines = 5,
    ListCount = 6,
    Unit = 7,
}

const TOP_FRAME: u8 = 1;
const WRITES_SP: u8 = 2;
/// Which of a function's further lists, and which of its data, are about inlined calls.
const INLINE_LIST: usize = 2;
const INLINE_DATA: usize = 3;

/// The bytes that hold the functions' trees of inlined calls.
#[derive(Clone, Copy, Default)]
pub(super) struct FunctionData<'a> {
    pub(super) bytes: &'a [u8],
    /// What to add to a record's reference, to get an offset in those.
    pub(super) base: u64,
}

/// One function of a [`Pclntab`](crate::Pclntab).
#[derive(Clone, Copy)]
pub struct Function<'a> {
    pub(super) header: &'a Header,
    pub(super) table: &'a [u8],
    pub(super) data: FunctionData<'a>,
    /// Where in the table its first [`Field`] is.
    pub(super) fields: usize,
    pub(crate) start: u64,
    pub(crate) end: u64,
}

impl<'a> Function<'a> {
    /// Its code, and the padding that follows.
    pub fn range(&self) -> Range<FileAddress> {
        FileAddress::new(self.start)..FileAddress::new(self.end)
    }

    /// Its name, such as `main.(*T).method`. It is empty if the table is damaged.
    pub fn name(&self) -> &'a str {
        self.field(Field::Name).and_then(|name| self.name_at(name)).unwrap_or_default()
    }

    /// Whether Go's compiler or assembler made it. The linker also lists the C code that it copies.
    pub fn is_go(&self) -> bool {
        self.field(Field::FrameSizes).is_some_and(|list| list != 0)
    }

    /// How far SP is below its value at the function's entry.
    pub(crate) fn frame_size_at(&self, address: u64) -> Option<i32> {
        self.value_at(self.field(Field::FrameSizes)?, address)
    }

    /// Whether the assembler has marked it as having no caller. Go 1.16 marks nothing.
    pub(crate) fn is_top_frame(&self) -> bool {
        self.flags() & TOP_FRAME != 0
    }

    /// Whether the assembler has seen it do something to SP that the frame sizes leave out.
    pub(crate) fn writes_sp(&self) -> bool {
        self.flags() & WRITES_SP != 0
    }

    pub(super) fn field(&self, field: Field) -> Option<u32> {
        u32_at(self.table, self.fields.checked_add(4 * field as usize)?)
    }

    pub(super) fn name_at(&self, offset: u32) -> Option<&'a str> {
        string_at(self.table.get(self.header.names..self.header.units)?, offset)
    }

    pub(super) fn value_at(&self, list: u32, address: u64) -> Option<i32> {
        let all = self.table.get(self.header.values..self.header.functions)?;
        let list = all.get(usize::try_from(list).ok()?..).filter(|_| list != 0)?;
        let offset = u32::try_from(address.checked_sub(self.start)?).ok()?;
        Some(Values::new(list, self.header.quantum).find(|&(end, _)| offset < end)?.1)
    }

    /// The list that says which inlined call each instruction is part of, and the tree of those.
    pub(super) fn inlined_calls(&self) -> Option<(u32, &'a [u8])> {
        let (layout, lists) = (self.header.layout, self.last_fields()?.checked_add(4)?);
        let list_count = usize::try_from(self.field(Field::ListCount)?).ok()?;
        let data_count = usize::from(*self.table.get(lists - 1)?);
        if list_count <= INLINE_LIST || data_count <= INLINE_DATA {
            return None;
        }
        let size = layout.address_size();
        let data = lists.checked_add(list_count.checked_mul(4)?)?.checked_next_multiple_of(size)?;
        let tree = layout.address_at(self.table, data.checked_add(INLINE_DATA * size)?)?;
        let tree =
            self.data.bytes.get(usize::try_from(tree.wrapping_add(self.data.base)).ok()?..)?;
        Some((u32_at(self.table, lists + 4 * INLINE_LIST)?, tree))
    }

    /// Where four bytes lie: an id, the flags, padding, and the number of its data.
    fn last_fields(&self) -> Option<usize> {
        self.fields.checked_add(if self.header.layout < Layout::Go120 { 32 } else { 36 })
    }

    fn flags(&self) -> u8 {
        self.last_fields().and_then(|at| u32_at(self.table, at)).unwrap_or(0).to_le_bytes()[1]
    }
}

impl fmt::Debug for Function<'_> {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "{} at {:#x}..{:#x}", self.name(), self.start, self.end)
    }
}
