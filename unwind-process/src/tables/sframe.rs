//! `.sframe`: a simpler table that assemblers make of the same directives as DWARF.

use std::ops::Range;

use bytes::Bytes;
use unwind_core::{Answer, Arch, FileAddress, LoadBias, Method, Row, Step, Unwinder};
use unwind_sframe::Sframe;

use super::table::{HoldsAt, Table, TableFormat, TableScratch};
use crate::image::{Image, SectionKind};

pub(crate) struct SframeSection(FileAddress, Bytes);

impl SframeSection {
    fn table(&self) -> Option<Sframe<'_>> {
        Sframe::new(&self.1, self.0).ok()
    }
}

impl Table for SframeSection {
    const FORMAT: TableFormat =
        TableFormat { method: Method::Sframe, holds_at: HoldsAt::EveryInstruction };

    fn load(image: &Image, _: Option<&Image>) -> Option<Self> {
        let (address, bytes) = image.section_contents(SectionKind::Sframe)?;
        Some(Self(address, bytes)).filter(|section| section.table().is_some())
    }

    fn entry_at(&self, address: FileAddress) -> Option<Range<FileAddress>> {
        self.table()?.entry_at(address)
    }

    fn for_each_row<A: Arch>(
        &self,
        address: FileAddress,
        _: &mut TableScratch,
        visit: &mut dyn FnMut(Row),
    ) -> bool {
        self.table().is_some_and(|table| table.rows_at::<A>(address).map(visit).count() > 0)
    }

    fn step<A: Arch>(
        &self,
        bias: LoadBias,
        step: &mut Step<'_, A>,
        _: &mut TableScratch,
    ) -> Answer {
        self.table().map(|table| table.loaded_at(bias)).step(step, &mut ())
    }
}
