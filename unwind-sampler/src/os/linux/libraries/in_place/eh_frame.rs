//! Copies the DWARF entry for one function out of a loaded library.

use std::ops::Range;

use unwind_core::FileAddress;
use unwind_dwarf::{AddressSize, CallFrameInfo};

use super::index::{self, word_at};
use crate::os::memory;

/// A function whose entry is larger than this is left to code analysis.
pub(super) const BUFFER_BYTES: usize = 60 << 10;

/// How linkers start `.eh_frame_hdr`: the version, and three encodings of 32 bits each.
const INDEX_FORM: [u8; 4] = [1, 0x1b, 0x03, 0x3b];
const INDEX_HEADER_BYTES: u64 = 12;

/// A table that holds only the last FDE that starts at or below `address`, after its CIE. Its
/// addresses are those of the process. `header` is where the library's `.eh_frame_hdr` lies.
pub(super) fn copy_entry<'a>(
    header: &Range<u64>,
    address: u64,
    buffer: &'a mut [u8],
) -> Option<CallFrameInfo<&'a [u8]>> {
    if header.is_empty() || memory::read_array(header.start as usize)? != INDEX_FORM {
        return None;
    }
    let from_header = |distance: i32| header.start.wrapping_add_signed(distance.into());
    let pairs = header.start.checked_add(INDEX_HEADER_BYTES)?;
    let count = u64::from(word_at(pairs - 4)? as u32);
    let end = header.end.min(pairs.saturating_add(count * index::PAIR_BYTES));
    let pair = index::search(pairs..end, address, |_, start| from_header(start))?;
    let fde = from_header(word_at(pair + 4)?);

    // An FDE's second word says how far before that word its CIE lies.
    let cie_pointer = fde.checked_add(4)?;
    let cie = cie_pointer.checked_sub((word_at(cie_pointer)? as u32).into())?;
    let cie_size = copy_record(cie, buffer)?;
    let rest = buffer.get_mut(cie_size..)?;
    let fde_size = copy_record(fde, rest)?;
    rest.get_mut(4..8)?.copy_from_slice(&(cie_size as u32 + 4).to_le_bytes());

    // The FDE keeps its true address, since it gives its function's relative to that.
    let start = FileAddress::new(fde.checked_sub(cie_size as u64)?);
    let size = if usize::BITS > 32 { AddressSize::Bits64 } else { AddressSize::Bits32 };
    Some(CallFrameInfo::eh_frame(buffer.get(..cie_size + fde_size)?, start, size))
}

/// Copies a CIE or an FDE, which starts with the length of its rest, and gives its whole size.
fn copy_record(address: u64, buffer: &mut [u8]) -> Option<usize> {
    let size = (word_at(address)? as u32 as usize).checked_add(4)?;
    (memory::read(address as usize, buffer.get_mut(..size)?) == size).then_some(size)
}
