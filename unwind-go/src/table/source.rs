//! Files, lines and inlined calls.

use core::iter;

use unwind_core::FileAddress;

use super::function::{Field, Function};
use super::header::Layout;
use super::words::{string_at, u32_at};

/// The calls of a damaged tree may go round in a circle.
const DEEPEST_INLINING: usize = 256;

/// A function, and a place in its source.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct SourcePlace<'a> {
    function: &'a str,
    file: Option<&'a str>,
    line: Option<u32>,
}

impl<'a> SourcePlace<'a> {
    /// The function's name.
    pub fn function(&self) -> &'a str {
        self.function
    }

    /// The source file.
    pub fn file(&self) -> Option<&'a str> {
        self.file
    }

    /// The line of the instruction, or of the inlined call that holds it.
    pub fn line(&self) -> Option<u32> {
        self.line
    }
}

struct InlinedCall<'a> {
    callee: &'a str,
    /// An instruction of the caller's, which has the call's line.
    site: u64,
}

impl<'a> Function<'a> {
    /// The functions that `address` is in, innermost first. Each was inlined into the next, and
    /// the last is this one. At most 256 inlined calls are followed.
    pub fn source_at(
        &self,
        address: FileAddress,
    ) -> impl Iterator<Item = SourcePlace<'a>> + use<'a> {
        let (function, mut next, mut depth) = (*self, Some(address.get()), 0);
        iter::from_fn(move || {
            let address = next?;
            let call = function.inlined_call_at(address).filter(|_| depth < DEEPEST_INLINING);
            (next, depth) = (call.as_ref().map(|call| call.site), depth + 1);
            let line = function.listed(Field::Lines, address).filter(|&line| line != 0);
            let name = call.map_or_else(|| function.name(), |call| call.callee);
            Some(SourcePlace { function: name, file: function.file_at(address), line })
        })
    }

    /// Whether its tree of inlined calls makes sense, if it has one.
    pub(super) fn has_sound_inlined_calls(&self) -> Option<bool> {
        let (list, tree) = self.inlined_calls()?;
        (list != 0).then(|| self.inlined_call(tree, 0).is_some())
    }

    fn listed(&self, field: Field, address: u64) -> Option<u32> {
        u32::try_from(self.value_at(self.field(field)?, address)?).ok()
    }

    fn file_at(&self, address: u64) -> Option<&'a str> {
        let index = self.field(Field::Unit)?.checked_add(self.listed(Field::Files, address)?)?;
        let units = self.table.get(self.header.units..self.header.files)?;
        let name = u32_at(units, usize::try_from(index).ok()?.checked_mul(4)?)?;
        string_at(self.table.get(self.header.files..self.header.values)?, name)
    }

    fn inlined_call_at(&self, address: u64) -> Option<InlinedCall<'a>> {
        let (list, tree) = self.inlined_calls()?;
        self.inlined_call(tree, usize::try_from(self.value_at(list, address)?).ok()?)
    }

    fn inlined_call(&self, tree: &[u8], index: usize) -> Option<InlinedCall<'a>> {
        let (size, name_field) =
            if self.header.layout < Layout::Go120 { (20, 12) } else { (16, 4) };
        let call = tree.get(index.checked_mul(size)?..)?;
        let name = u32_at(call, name_field)?;
        let site = self.start.checked_add(u32_at(call, name_field + 4)?.into())?;
        let starts_a_name = self.name_at(name.checked_sub(1)?)?.is_empty();
        (starts_a_name && site < self.end)
            .then_some(InlinedCall { callee: self.name_at(name)?, site })
    }
}
