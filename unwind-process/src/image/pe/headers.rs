//! Makes an [`Image`] of a PE file, reading only its headers.
//!
//! Everything but the COFF symbols is found by its address, so a file and an image in memory differ
//! only in where their sections lie.

use std::sync::Arc;

use bytes::Bytes;
use object::pe::{self, ImageDosHeader, ImageNtHeaders32, ImageNtHeaders64, ImageSectionHeader};
use object::read::pe::{
    DataDirectories, ImageNtHeaders, ImageOptionalHeader, optional_header_magic,
};
use object::{LittleEndian as LE, pod};
use unwind_core::{Abi, Architecture};

use super::symbols::{CoffSymbols, Exports};
use crate::error::LoadErrorKind;
use crate::image::contents::DebugLink;
use crate::image::file::{slice, slice_up_to};
use crate::image::ids::swap_guid_fields;
use crate::image::section::Section;
use crate::image::segment::MAX_SEGMENTS;
use crate::image::{IdScheme, Image, SectionKind, Segment};

pub(crate) const MAGIC: &[u8] = b"MZ";

/// The exports of `ntdll.dll` at which the kernel starts a thread, the loader and a fiber.
const ROOTS: [&[u8]; 3] = [b"RtlUserThreadStart", b"LdrInitializeThunk", b"RtlUserFiberStart"];

#[derive(Clone, Copy, PartialEq, Eq)]
enum Layout {
    File,
    Memory,
}

pub(crate) fn parse(bytes: Bytes) -> Result<Image, LoadErrorKind> {
    parse_with(&bytes, Layout::File)
}

pub(crate) fn parse_loaded(bytes: Bytes) -> Result<Image, LoadErrorKind> {
    parse_with(&bytes, Layout::Memory)
}

fn parse_with(bytes: &Bytes, layout: Layout) -> Result<Image, LoadErrorKind> {
    match optional_header_magic(&bytes[..]) {
        Ok(pe::IMAGE_NT_OPTIONAL_HDR32_MAGIC) => parse_as::<ImageNtHeaders32>(bytes, layout),
        Ok(_) => parse_as::<ImageNtHeaders64>(bytes, layout),
        Err(_) => Err("its DOS header does not lead to a PE header"),
    }
    .map_err(LoadErrorKind::BadPe)
}

fn parse_as<H: ImageNtHeaders>(bytes: &Bytes, layout: Layout) -> Result<Image, &'static str> {
    let data = &bytes[..];
    let dos_header = ImageDosHeader::parse(data).map_err(|_| "its DOS header is damaged")?;
    let mut offset = dos_header.nt_headers_offset().into();
    let (headers, directories) =
        H::parse(data, &mut offset).map_err(|_| "its header is damaged")?;
    let sections = headers.sections(data, offset).map_err(|_| "its section table is damaged")?;
    if sections.len() > MAX_SEGMENTS {
        return Err("it has more than 256 sections");
    }
    let (file_header, optional) = (headers.file_header(), headers.optional_header());
    let (base, loaded_size) = (optional.image_base(), optional.size_of_image());
    // An RVA and a size, each of 32 bits, must fit on top of it.
    base.checked_add(1 << 33).ok_or("its base address is too high")?;

    let header_bytes = slice_up_to(bytes, 0, optional.size_of_headers().into()).unwrap_or_default();
    let machine = file_header.machine.get(LE);
    let mut image = Image {
        bytes: bytes.clone(),
        architecture: architecture(machine, headers.is_type_64()),
        abi: Abi::Windows,
        machine: machine.0,
        has_64_bit_addresses: headers.is_type_64(),
        loaded_size: Some(loaded_size.into()),
        segments: vec![Segment {
            address: base,
            offset: 0,
            bytes: header_bytes,
            executable: false,
        }],
        ..Image::default()
    };
    for section in sections.iter() {
        add_section(&mut image, section, base, layout);
    }
    if layout == Layout::File {
        // Long names of sections are among the symbols' names.
        let symbols = headers.symbols(data);
        image.is_cut_short |= symbols.is_err();
        let strings = symbols.map(|symbols| symbols.strings()).unwrap_or_default();
        let link = sections.section_by_name(strings, b".gnu_debuglink");
        image.debug_link =
            link.and_then(|(_, section)| DebugLink::read(section.pe_data(data).ok()?));
        image.has_debug_info = sections.section_by_name(strings, b".debug_info").is_some();
        image.symbols = Some(Arc::new(CoffSymbols::new(bytes, file_header, &sections, base)));
    }
    let pdb_path = add_directories(&mut image, &directories, base);
    let timestamp = file_header.time_date_stamp.get(LE);
    image.id_scheme = IdScheme::CodeView { timestamp, loaded_size, pdb_path };
    Ok(image)
}

fn architecture(machine: pe::Machine, is_64_bit: bool) -> Option<Architecture> {
    match (machine, is_64_bit) {
        (pe::IMAGE_FILE_MACHINE_AMD64, true) => Some(Architecture::X86_64),
        (pe::IMAGE_FILE_MACHINE_ARM64, true) => Some(Architecture::Aarch64),
        (pe::IMAGE_FILE_MACHINE_I386, false) => Some(Architecture::I686),
        _ => None,
    }
}

fn add_section(image: &mut Image, header: &ImageSectionHeader, base: u64, layout: Layout) {
    let (rva, size) = header.pe_address_range();
    // Some linkers leave the size in memory zero. The size in the file is rounded up.
    let raw_size = header.size_of_raw_data.get(LE);
    let size = if size == 0 { raw_size } else { size };
    let offset = header.pointer_to_raw_data.get(LE).into();
    let (start, size) = match layout {
        Layout::File => (offset, size.min(raw_size).into()),
        Layout::Memory => (rva.into(), size.into()),
    };
    // What is left of a file that was cut short is still good.
    let bytes = slice_up_to(&image.bytes, start, size).unwrap_or_default();
    image.is_cut_short |= (bytes.len() as u64) < size;
    let executable = header.characteristics.get(LE).contains(pe::IMAGE_SCN_MEM_EXECUTE);
    image.has_go_code |= bytes.starts_with(b"\xff Go build");
    image.segments.push(Segment { address: base + u64::from(rva), offset, bytes, executable });
}

/// Adds the unwind table, the exports and the build id, and gives the path of the PDB.
fn add_directories(image: &mut Image, all: &DataDirectories<'_>, base: u64) -> Option<String> {
    let directory = |image: &Image, index| {
        let (rva, size) = all.get(index)?.address_range();
        Some((rva, slice_up_to(&image.bytes_from(base + u64::from(rva))?, 0, size.into())?))
    };
    if let Some((rva, bytes)) = directory(image, pe::IMAGE_DIRECTORY_ENTRY_EXCEPTION) {
        image.sections.push((SectionKind::Pdata, Section::new(base + u64::from(rva), bytes)));
    }
    if let Some((rva, bytes)) = directory(image, pe::IMAGE_DIRECTORY_ENTRY_EXPORT) {
        let exports = Exports { directory: bytes, rva, base };
        image.roots.extend(ROOTS.iter().filter_map(|name| exports.address_of(name)));
        image.exported_symbols = Some(Arc::new(exports));
    }
    let (_, debug) = directory(image, pe::IMAGE_DIRECTORY_ENTRY_DEBUG)?;
    let count = debug.len() / size_of::<pe::ImageDebugDirectory>();
    let (entries, _) = pod::slice_from_bytes::<pe::ImageDebugDirectory>(&debug, count).ok()?;
    let (id, pdb_path) = entries.iter().find_map(|entry| code_view(image, entry, base))?;
    image.build_id = Some(id);
    // mingw's `--build-id` writes a record with no path.
    Some(pdb_path).filter(|path| !path.is_empty())
}

/// The record that names the PDB: "RSDS", its GUID, its age and its path.
fn code_view(image: &Image, entry: &pe::ImageDebugDirectory, base: u64) -> Option<(Bytes, String)> {
    if entry.typ.get(LE) != pe::IMAGE_DEBUG_TYPE_CODEVIEW {
        return None;
    }
    let size = entry.size_of_data.get(LE).into();
    let record = match entry.address_of_raw_data.get(LE) {
        0 => slice(&image.bytes, entry.pointer_to_raw_data.get(LE).into(), size)?,
        rva => slice(&image.bytes_from(base + u64::from(rva))?, 0, size)?,
    };
    let (&(mut guid), rest) = record.strip_prefix(b"RSDS")?.split_first_chunk::<16>()?;
    let (&age, path) = rest.split_first_chunk()?;
    swap_guid_fields(&mut guid);
    let id = [&guid[..], &u32::from_le_bytes(age).to_be_bytes()].concat();
    let path = path.split(|&byte| byte == 0).next()?;
    Some((id.into(), String::from_utf8_lossy(path).into_owned()))
}
