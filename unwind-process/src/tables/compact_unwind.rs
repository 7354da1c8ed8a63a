//! The tables of a Mach-O file: `__unwind_info`, and the stubs and `__eh_frame` that complete it.

use std::ops::Range;

use bytes::Bytes;
use unwind_core::{Answer, Arch, Architecture, FileAddress, LoadBias, Method, Step, Unwinder};
use unwind_dwarf::{AddressSize, CallFrameInfo};
use unwind_macho::{BareCompactUnwind, CompactUnwind, Stubs};

use super::table::{HoldsAt, Table, TableFormat, TableScratch};
use crate::image::{Image, SectionKind};

pub(crate) struct UnwindInfo {
    architecture: Architecture,
    bytes: Bytes,
    text_address: FileAddress,
}

impl UnwindInfo {
    fn loaded_at(&self, bias: LoadBias) -> BareCompactUnwind<'_> {
        CompactUnwind::new(&self.bytes, self.text_address).loaded_at(bias).bare()
    }
}

impl Table for UnwindInfo {
    const FORMAT: TableFormat =
        TableFormat { method: Method::CompactUnwind, holds_at: HoldsAt::CallSites };

    fn load(image: &Image, _: Option<&Image>) -> Option<Self> {
        let (_, bytes) = image.section_contents(SectionKind::CompactUnwind)?;
        let text_address = FileAddress::new(image.base_address());
        Some(Self { architecture: image.architecture?, bytes, text_address })
    }

    fn entry_at(&self, address: FileAddress) -> Option<Range<FileAddress>> {
        let code = self.loaded_at(LoadBias::new(0)).entry_at(self.architecture, address.get())?;
        Some(FileAddress::new(code.start)..FileAddress::new(code.end))
    }

    fn step<A: Arch>(
        &self,
        bias: LoadBias,
        step: &mut Step<'_, A>,
        _: &mut TableScratch,
    ) -> Answer {
        self.loaded_at(bias).step(step, &mut ())
    }

    /// Analysis finds any prologue or epilogue that is near, so this is the function's body.
    fn presume<A: Arch>(&self, bias: LoadBias, step: &mut Step<'_, A>) -> Answer {
        self.loaded_at(bias).step(step, &mut ())
    }
}

pub(crate) struct StubSections {
    jumps: Range<FileAddress>,
    helpers: (FileAddress, Bytes),
}

impl Table for StubSections {
    const FORMAT: TableFormat =
        TableFormat { method: Method::CompactUnwind, holds_at: HoldsAt::EveryInstruction };

    fn load(image: &Image, _: Option<&Image>) -> Option<Self> {
        let (start, jumps) = image.section_contents(SectionKind::Stubs)?;
        Some(Self {
            jumps: start..FileAddress::new(start.get() + jumps.len() as u64),
            helpers: image.section_contents(SectionKind::StubHelpers).unwrap_or_default(),
        })
    }

    fn entry_at(&self, _: FileAddress) -> Option<Range<FileAddress>> {
        None
    }

    fn step<A: Arch>(
        &self,
        bias: LoadBias,
        step: &mut Step<'_, A>,
        _: &mut TableScratch,
    ) -> Answer {
        let (address, helpers) = &self.helpers;
        let stubs = Stubs::new().with_jumps(self.jumps.clone()).with_helpers(helpers, *address);
        stubs.loaded_at(bias).step(step, &mut ())
    }
}

/// `__eh_frame`, for the functions that `__unwind_info` does not describe.
///
/// Some linkers keep the entries of the others too. Those are not used, since they say no more.
pub(crate) struct Escapes {
    info: CallFrameInfo<Bytes>,
    compact: Option<UnwindInfo>,
}

impl Table for Escapes {
    const FORMAT: TableFormat =
        TableFormat { method: Method::Dwarf, holds_at: HoldsAt::EveryInstruction };

    fn load(image: &Image, _: Option<&Image>) -> Option<Self> {
        let (address, bytes) = image.section_contents(SectionKind::MachOEhFrame)?;
        let info = CallFrameInfo::eh_frame(bytes, address, AddressSize::Bits64).indexed();
        Some(Self { info, compact: UnwindInfo::load(image, None) })
    }

    fn entry_at(&self, address: FileAddress) -> Option<Range<FileAddress>> {
        self.info.entry_at(address)
    }

    fn step<A: Arch>(
        &self,
        bias: LoadBias,
        step: &mut Step<'_, A>,
        scratch: &mut TableScratch,
    ) -> Answer {
        match &self.compact {
            Some(compact) if compact.loaded_at(bias).describes(A::ID, step.lookup_address()) => {
                Answer::NotMine
            }
            _ => self.info.loaded_at(bias).step(step, scratch),
        }
    }
}
