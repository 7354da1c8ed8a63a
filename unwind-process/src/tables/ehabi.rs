//! `.ARM.exidx` and `.ARM.extab`: the exception tables of 32-bit ARM.

use std::ops::Range;

use bytes::Bytes;
use unwind_core::{Answer, Arch, FileAddress, LoadBias, Method, Step, Unwinder};
use unwind_ehabi::Ehabi;

use super::table::{HoldsAt, Table, TableFormat, TableScratch};
use crate::image::{Image, SectionKind, Segment};

pub(crate) struct ArmExceptionTables {
    index: Bytes,
    index_address: FileAddress,
    /// The segment that holds the index. No program header says where `.ARM.extab` is, but linkers
    /// put it next to the index, so this segment stands in for it.
    segment: Option<Segment>,
}

impl Table for ArmExceptionTables {
    const FORMAT: TableFormat = TableFormat { method: Method::Ehabi, holds_at: HoldsAt::CallSites };

    fn load(image: &Image, _: Option<&Image>) -> Option<Self> {
        let index = image.section(SectionKind::ArmExidx)?;
        Some(Self {
            index: index.bytes()?,
            index_address: FileAddress::new(index.address),
            segment: image.segment_at(index.address).cloned(),
        })
    }

    fn entry_at(&self, address: FileAddress) -> Option<Range<FileAddress>> {
        Ehabi::new(&self.index, self.index_address).entry_at(address)
    }

    fn step<A: Arch>(
        &self,
        bias: LoadBias,
        step: &mut Step<'_, A>,
        _: &mut TableScratch,
    ) -> Answer {
        let mut tables = Ehabi::new(&self.index, self.index_address);
        if let Some(segment) = &self.segment {
            tables = tables.with_extab(&segment.bytes, FileAddress::new(segment.address));
        }
        tables.loaded_at(bias).bare().step(step, &mut ())
    }
}
