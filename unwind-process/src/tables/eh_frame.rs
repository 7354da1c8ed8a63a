//! `.eh_frame`: the DWARF call frame information that compilers write for exceptions.

use std::ops::Range;

use bytes::Bytes;
use unwind_core::{Answer, Arch, FileAddress, LoadBias, Method, Row, Step, Unwinder};
use unwind_dwarf::{AddressSize, CallFrameInfo, eh_frame_address};

use super::table::{HoldsAt, Table, TableFormat, TableScratch};
use crate::image::{Image, SectionKind};

/// Compilers write a byte of `.eh_frame` for every 5 to 20 bytes of code. If there is less than one
/// for this many, most of the code has none.
const SPARSE_RATIO: u64 = 64;
/// A section of up to this many bytes may describe just the PLT and the start-up code.
const SIZE_WITHOUT_COMPILED_CODE: u64 = 256;

pub(crate) struct EhFrame(CallFrameInfo<Bytes>);

impl Table for EhFrame {
    const FORMAT: TableFormat =
        TableFormat { method: Method::Dwarf, holds_at: HoldsAt::EveryInstruction };

    fn load(image: &Image, _: Option<&Image>) -> Option<Self> {
        let (address, bytes) = find(image)?;
        let mut info = CallFrameInfo::eh_frame(bytes, address, address_size(image));
        if let Some((address, bytes)) = image.section_contents(SectionKind::EhFrameHeader) {
            info = info.with_header(bytes, address);
        }
        Some(Self(info.indexed()))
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

/// Whether the image's `.eh_frame` is missing, or too small to describe most of its code.
pub(crate) fn is_sparse(image: &Image) -> bool {
    let code_size: u64 = image.code_segments().map(|segment| segment.size()).sum();
    let size = find(image).map_or(0, |(_, bytes)| bytes.len() as u64);
    size < (code_size / SPARSE_RATIO).max(SIZE_WITHOUT_COMPILED_CODE)
}

pub(super) fn address_size(image: &Image) -> AddressSize {
    if image.has_64_bit_addresses { AddressSize::Bits64 } else { AddressSize::Bits32 }
}

/// In a file without section headers, only the index says where the table starts.
fn find(image: &Image) -> Option<(FileAddress, Bytes)> {
    image.section_contents(SectionKind::EhFrame).or_else(|| {
        let (header_address, header) = image.section_contents(SectionKind::EhFrameHeader)?;
        let address = eh_frame_address(&header, header_address, address_size(image))?;
        Some((address, image.bytes_from(address.get())?))
    })
}
