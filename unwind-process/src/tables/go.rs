//! `.gopclntab`: the table by which Go's runtime walks its own stacks.

use std::ops::Range;

use bytes::Bytes;
use unwind_core::{Answer, Arch, FileAddress, LoadBias, Method, Step, Unwinder};
use unwind_go::{Function, Pclntab};

use super::table::{HoldsAt, Table, TableFormat, TableScratch};
use crate::image::{Image, SectionKind};

pub(crate) struct GoTable(pub(crate) Pclntab<Bytes>);

impl Table for GoTable {
    const FORMAT: TableFormat =
        TableFormat { method: Method::Go, holds_at: HoldsAt::EveryInstruction };
    /// Go's DWARF is made from the same frame sizes, and knows nothing of switches of stacks.
    const OVERRULES_LATER_TABLES: bool = true;

    fn load(image: &Image, _: Option<&Image>) -> Option<Self> {
        let section = image.section(SectionKind::GoPclntab);
        if section.is_none() && !image.has_go_code {
            return None;
        }
        let segments = image.segments.iter();
        let segments: Vec<_> =
            segments.map(|it| (FileAddress::new(it.address), it.bytes.clone())).collect();
        let table = match section {
            Some(section) => Pclntab::at(&segments, FileAddress::new(section.address)),
            None => Pclntab::find(&segments),
        };
        table.ok().map(Self)
    }

    fn entry_at(&self, address: FileAddress) -> Option<Range<FileAddress>> {
        Some(self.0.function_at(address).filter(Function::is_go)?.range())
    }

    fn step<A: Arch>(
        &self,
        bias: LoadBias,
        step: &mut Step<'_, A>,
        _: &mut TableScratch,
    ) -> Answer {
        self.0.loaded_at(bias).step(step, &mut ())
    }
}
