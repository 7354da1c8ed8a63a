//! `.debug_frame`: the DWARF call frame information that compilers write for debuggers.

use std::ops::Range;

use bytes::Bytes;
use unwind_core::{Answer, Arch, FileAddress, LoadBias, Method, Row, Step, Unwinder};
use unwind_dwarf::CallFrameInfo;

use super::eh_frame::address_size;
use super::table::{HoldsAt, Table, TableFormat, TableScratch};
use crate::image::{Image, SectionKind};

pub(crate) struct DebugFrame(CallFrameInfo<Bytes>);

impl Table for DebugFrame {
    const FORMAT: TableFormat =
        TableFormat { method: Method::Dwarf, holds_at: HoldsAt::EveryInstruction };

    fn load(image: &Image, debug_file: Option<&Image>) -> Option<Self> {
        let kind = SectionKind::DebugFrame;
        let section = image.section(kind).or_else(|| debug_file?.section(kind))?;
        Some(Self(CallFrameInfo::debug_frame(section.bytes()?, address_size(image)).indexed()))
    }

    fn entry_at(&self, address: FileAddress) -> Option<Range<FileAddress>> {
        self.0.entry_at(address)
    }

    fn earliest_next_entry(&self, address: FileAddress) -> Option<FileAddress> {
        self.0.next_entry_start(address)
    }

    fn for_each_row<A: Arch>(
        &self,
        address: FileAddress,
        scratch: &mut TableScratch,
        visit: &mut dyn FnMut(Row),
    ) -> bool {
        self.0.for_each_row::<A>(address, scratch, visit)
    }

    #[inline]
    fn step<A: Arch>(
        &self,
        bias: LoadBias,
        step: &mut Step<'_, A>,
        scratch: &mut TableScratch,
    ) -> Answer {
        self.0.loaded_at(bias).step(step, scratch)
    }
}
