//! `unw_proc_info_t`: a function's bounds, and what its tables say of exceptions.

use std::ffi::{c_int, c_void};
use std::ops::Range;
use std::ptr;

use gimli::{BaseAddresses, EhFrame, EhFrameHdr, LittleEndian, Pointer, UnwindSection};
use object::elf::{self, ProgramType};
use object::read::elf::{FileHeader as _, ProgramHeader as _};
use unwind_sampler::on_demand::with_mapping_at;
use unwind_sampler::unwind_core::{FileAddress, Memory};
use unwind_sampler::{LiveStack, Mapping, registers_here};

use crate::address_space::{AddressSpace, is_local};
use crate::arch::HAS_INFO_FOR_UNKNOWN_CODE;
use crate::cursor::{CursorRoom, with_cursor};
use crate::export::export;
use crate::status::{Error, status};

#[cfg(target_pointer_width = "64")]
type FileHeader = elf::FileHeader64<object::LittleEndian>;
#[cfg(target_pointer_width = "32")]
type FileHeader = elf::FileHeader32<object::LittleEndian>;

const WORD: u8 = size_of::<usize>() as u8;

/// It lacks the last field, which says nothing, and is empty in some versions of the header.
#[repr(C)]
struct ProcedureInfo {
    start: usize,
    end: usize,
    language_data: usize,
    personality: usize,
    global_pointer: usize,
    flags: usize,
    format: c_int,
    unwind_info_size: c_int,
    unwind_info: *const c_void,
}

impl ProcedureInfo {
    fn new(start: u64, end: u64) -> Self {
        const FORMAT_TABLE: c_int = 1;
        Self {
            start: start as usize,
            end: end as usize,
            language_data: 0,
            personality: 0,
            global_pointer: 0,
            flags: 0,
            format: FORMAT_TABLE,
            unwind_info_size: 0,
            unwind_info: ptr::null(),
        }
    }

    fn at(address: u64) -> Option<Self> {
        with_mapping_at(address, |mapping| {
            let (address, bias) = (mapping.file_address(address), mapping.bias());
            let code = mapping.module().unwind_entry_at(address)?;
            let info = Self::new(bias.to_process(code.start), bias.to_process(code.end));
            let [language_data, personality] =
                exception_pointers(mapping, address).unwrap_or_default();
            Some(Self { language_data, personality, ..info })
        })?
    }

    /// # Safety
    ///
    /// `place` must be null or valid.
    unsafe fn write(self, place: *mut Self) -> Result<c_int, Error> {
        // SAFETY: the caller's promise.
        unsafe { ptr::NonNull::new(place).ok_or(Error::Invalid)?.write(self) };
        Ok(0)
    }
}

/// Where the language's data and the personality routine are. Walks skip both, so gimli reads them.
fn exception_pointers(mapping: Mapping<'_>, address: FileAddress) -> Option<[usize; 2]> {
    let file = mapping.module().bytes()?;
    let (index_address, index) = segment(file, elf::PT_GNU_EH_FRAME, |_| true)?;
    let bases = BaseAddresses::default().set_eh_frame_hdr(index_address);
    let index = EhFrameHdr::new(index, LittleEndian).parse(&bases, WORD).ok()?;
    let table_address = index.eh_frame_ptr().direct().ok()?;
    let (start, bytes) = segment(file, elf::PT_LOAD, |range| range.contains(&table_address))?;
    let mut table = EhFrame::new(bytes.get((table_address - start) as usize..)?, LittleEndian);
    table.set_address_size(WORD);
    let bases = bases.set_eh_frame(table_address);
    let search = index.table()?;
    let entry =
        search.fde_for_address(&table, &bases, address.get(), EhFrame::cie_from_offset).ok()?;

    let in_process = |address| mapping.bias().to_process(FileAddress::new(address));
    let follow = |pointer| match pointer {
        Pointer::Direct(address) => Some(in_process(address) as usize),
        Pointer::Indirect(address) => read_word(in_process(address)),
    };
    Some([entry.lsda(), entry.personality()].map(|pointer| pointer.and_then(follow).unwrap_or(0)))
}

/// The address and the bytes of the first segment of a kind whose addresses are wanted.
#[allow(clippy::useless_conversion, reason = "the fields are narrower on 32-bit targets")]
fn segment(
    file: &[u8],
    kind: ProgramType,
    is_wanted: impl Fn(Range<u64>) -> bool,
) -> Option<(u64, &[u8])> {
    let order = object::LittleEndian;
    let headers = FileHeader::parse(file).ok()?.program_headers(order, file).ok()?;
    headers.iter().filter(|header| header.p_type(order) == kind).find_map(|header| {
        let (start, bytes) = (u64::from(header.p_vaddr(order)), header.data(order, file).ok()?);
        is_wanted(start..start.saturating_add(bytes.len() as u64)).then_some((start, bytes))
    })
}

/// The library could be unloaded meanwhile, so this reads as a walk does.
fn read_word(address: u64) -> Option<usize> {
    let memory = LiveStack::new(&registers_here(), &mut []);
    match WORD {
        4 => memory.read_u32(address).map(|word| word as usize),
        _ => memory.read_u64(address).map(|word| word as usize),
    }
}

export! {
    fn get_proc_info(cursor: *mut CursorRoom, info: *mut ProcedureInfo) -> c_int {
        // SAFETY: the caller's promise.
        unsafe {
            with_cursor(cursor, |cursor| {
                let address = cursor.frame().address();
                let one_byte = || ProcedureInfo::new(address, address.wrapping_add(1));
                let found = ProcedureInfo::at(cursor.frame().lookup_address());
                found.or(HAS_INFO_FOR_UNKNOWN_CODE.then(one_byte)).ok_or(Error::NoInfo)?.write(info)
            })
        }
    }

    fn get_proc_info_by_ip(space: *const AddressSpace, address: usize, info: *mut ProcedureInfo) -> c_int {
        status(|| match is_local(space) {
            // SAFETY: the caller's promise.
            true => unsafe { ProcedureInfo::at(address as u64).ok_or(Error::NoInfo)?.write(info) },
            false => Err(Error::Invalid),
        })
    }
}
