//! All that walks need of a module, made ready beforehand.

use bytes::Bytes;
use unwind_core::FileAddress;
use unwind_dwarf::{AddressSize, CallFrameInfo, eh_frame_address};

use crate::image::elf::headers::{Elf, Section};
use crate::image::elf::symbols::Symbols;

/// Compilers write a byte of `.eh_frame` for every 5 to 20 of code. With less than one for this
/// many, most of the code has none.
const SPARSE_CFI_RATIO: u64 = 64;
/// Up to this many bytes may describe just the PLT and the start-up code.
const LINKERS_OWN_CFI: u64 = 256;

#[derive(Debug)]
pub(crate) struct Tables {
    pub(crate) eh_frame: Option<CallFrameInfo<Bytes>>,
    pub(crate) debug_frame: Option<CallFrameInfo<Bytes>>,
    pub(crate) symbols: Symbols,
}

impl Tables {
    /// `debug_file` searches the disk, so it is called only if its answer may help.
    pub(crate) fn new<'a>(elf: &Elf, debug_file: impl FnOnce() -> Option<&'a Elf>) -> Self {
        let size = if elf.is_64 { AddressSize::Bits64 } else { AddressSize::Bits32 };
        let eh_frame = elf.eh_frame.clone().or_else(|| {
            let Section { address, bytes } = elf.eh_frame_hdr.as_ref()?;
            elf.section_from(eh_frame_address(bytes, FileAddress::new(*address), size)?.get())
        });

        let code = elf.segments.iter().filter(|segment| segment.executable);
        let code_size: u64 = code.map(|segment| segment.size()).sum();
        let cfi_size = eh_frame.as_ref().map_or(0, |section| section.bytes.len() as u64);
        let lacks_cfi =
            elf.is_arm() || cfi_size < (code_size / SPARSE_CFI_RATIO).max(LINKERS_OWN_CFI);
        // A static program has the C library's tables, whether or not it has any of its own.
        let may_have_more = lacks_cfi || (elf.debug_link.is_some() && elf.entry.is_some());
        let debug_file = (may_have_more && elf.debug_frame.is_none()).then(debug_file).flatten();

        let debug_frame = elf.debug_frame.as_ref().or_else(|| debug_file?.debug_frame.as_ref());
        let symtab = elf.symtab.as_ref().or_else(|| debug_file?.symtab.as_ref());
        let symbols = match symtab.or(elf.dynsym.as_ref()) {
            Some(table) if lacks_cfi => Symbols::sorted(table, elf.is_arm()),
            Some(table) => Symbols::unsorted(table),
            None => Symbols::Unused,
        };
        Self {
            eh_frame: eh_frame.map(|Section { address, bytes }| {
                let info = CallFrameInfo::eh_frame(bytes, FileAddress::new(address), size);
                match elf.eh_frame_hdr.clone() {
                    Some(header) => {
                        info.with_header(header.bytes, FileAddress::new(header.address))
                    }
                    None => info,
                }
                .indexed()
            }),
            debug_frame: debug_frame.and_then(|stored| {
                Some(CallFrameInfo::debug_frame(stored.decompress()?, size).indexed())
            }),
            symbols,
        }
    }
}
