//! `.pdata` and its unwind records: the tables of Windows.

use std::ops::Range;

use bytes::Bytes;
use unwind_core::{
    Answer, Arch, Architecture, FileAddress, FrameKind, LoadBias, Method, Step, Unwinder,
};
use unwind_pe::{BarePe, Pe};

use super::table::{HoldsAt, Table, TableFormat, TableScratch};
use crate::image::{Image, SectionKind};

pub(crate) struct Pdata {
    architecture: Architecture,
    base: FileAddress,
    loaded_size: u64,
    entries: Bytes,
    /// Linkers put the records in any section, so these are all of them, by their RVAs.
    sections: Vec<(u32, Bytes)>,
}

impl Pdata {
    fn loaded_at(&self, bias: LoadBias) -> BarePe<'_, Bytes> {
        let start = bias.to_process(self.base);
        Pe::new(start..start.saturating_add(self.loaded_size), &self.entries, &self.sections).bare()
    }
}

impl Table for Pdata {
    const FORMAT: TableFormat =
        TableFormat { method: Method::Pe, holds_at: HoldsAt::EveryInstructionButLeaves };

    /// A library of nothing but leaves has no entries, which still says what its functions are.
    fn load(image: &Image, _: Option<&Image>) -> Option<Self> {
        let (base, loaded_size) = (image.base_address(), image.loaded_size?);
        let entries = image.section(SectionKind::Pdata).and_then(|section| section.bytes());
        let sections =
            image.segments.iter().map(|it| ((it.address - base) as u32, it.bytes.clone()));
        Some(Self {
            // 32-bit x86 has no such tables.
            architecture: image.architecture.filter(|_| image.has_64_bit_addresses)?,
            base: FileAddress::new(base),
            loaded_size,
            entries: entries.or((!image.is_cut_short).then(Bytes::new))?,
            sections: sections.collect(),
        })
    }

    fn entry_at(&self, address: FileAddress) -> Option<Range<FileAddress>> {
        let code = self.loaded_at(LoadBias::new(0)).entry_at(self.architecture, address.get())?;
        Some(FileAddress::new(code.start)..FileAddress::new(code.end))
    }

    fn function_start(&self, address: FileAddress) -> Option<FileAddress> {
        let tables = self.loaded_at(LoadBias::new(0));
        tables.function_start(self.architecture, address.get()).map(FileAddress::new)
    }

    /// An entry that says nothing of its function still has that function's bounds.
    fn whole_function_at(&self, address: FileAddress) -> Option<Range<FileAddress>> {
        let is_described =
            self.loaded_at(LoadBias::new(0)).describes(self.architecture, address.get());
        self.entry_at(address).filter(|_| !is_described)
    }

    fn step<A: Arch>(
        &self,
        bias: LoadBias,
        step: &mut Step<'_, A>,
        _: &mut TableScratch,
    ) -> Answer {
        let tables = self.loaded_at(bias);
        if step.kind() == FrameKind::Instruction && !tables.describes(A::ID, step.address()) {
            return Answer::NotMine;
        }
        tables.step(step, &mut ())
    }

    /// A function without an entry is a leaf.
    fn presume<A: Arch>(&self, bias: LoadBias, step: &mut Step<'_, A>) -> Answer {
        self.loaded_at(bias).step(step, &mut ())
    }
}
