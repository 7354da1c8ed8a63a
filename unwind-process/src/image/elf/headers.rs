//! Makes an [`Image`] of an ELF file, reading only its headers.

use bytes::Bytes;
use object::LittleEndian as LE;
use object::elf::{self, FileHeader32, FileHeader64};
use object::read::elf::{
    Dyn, FileHeader, NoteIterator, ProgramHeader, SectionHeader, SectionTable,
};
use unwind_core::Architecture;

use super::{sections, symbols};
use crate::error::LoadErrorKind;
use crate::image::contents::DebugLink;
use crate::image::file::{slice, slice_up_to};
use crate::image::section::Section;
use crate::image::{Image, SectionKind, Segment};

pub(crate) const MAGIC: &[u8] = b"\x7fELF";
const CLASS_32_BIT: u8 = 1;
const DATA_BIG_ENDIAN: u8 = 2;

pub(crate) fn parse(bytes: Bytes) -> Result<Image, LoadErrorKind> {
    match bytes.strip_prefix(MAGIC) {
        Some([_, DATA_BIG_ENDIAN, ..]) => Err("big-endian files are not supported"),
        Some([CLASS_32_BIT, ..]) => parse_as::<FileHeader32<LE>>(&bytes),
        _ => parse_as::<FileHeader64<LE>>(&bytes),
    }
    .map_err(LoadErrorKind::BadElf)
}

pub(crate) fn parse_loaded(_: Bytes) -> Result<Image, LoadErrorKind> {
    Err(LoadErrorKind::BadElf("ELF is read from a file's bytes, and not as it lies in memory"))
}

fn parse_as<H: FileHeader<Endian = LE>>(bytes: &Bytes) -> Result<Image, &'static str> {
    let data = &bytes[..];
    let header = H::parse(data).map_err(|_| "its header is damaged")?;
    let program_headers =
        header.program_headers(LE, data).map_err(|_| "its program headers are damaged")?;
    let mut image = Image {
        bytes: bytes.clone(),
        architecture: architecture(header),
        machine: header.e_machine(LE).0,
        has_64_bit_addresses: header.is_type_64(),
        is_cut_short: is_cut_short(header, program_headers, data.len() as u64),
        ..Image::default()
    };
    for program_header in program_headers {
        add_program_header::<H>(&mut image, program_header, bytes);
    }
    // An image that was copied from memory has no section headers, whatever its header says.
    let sections = header.sections(LE, data).unwrap_or_default();
    for section in sections.iter() {
        // Some files that `perf inject --jit` writes have no program headers.
        if program_headers.is_empty() {
            image.segments.extend(sections::as_segment::<H>(section, bytes));
        }
        add_section(&mut image, section, &sections, bytes);
    }
    let dynamic =
        || program_headers.iter().find_map(|p| p.dynamic(LE, data).ok()?).unwrap_or_default();
    if image.exported_symbols.is_none() {
        image.exported_symbols = symbols::from_dynamic_segment::<H>(&image, dynamic());
    }
    // Older linkers give every library an entry point, at whatever function comes first.
    image.is_program = header.e_type(LE) == elf::ET_EXEC
        || program_headers.iter().any(|p| p.p_type(LE) == elf::PT_INTERP);
    let may_be_run =
        || image.is_program || dynamic().iter().all(|entry| entry.d_tag(LE) != elf::DT_NEEDED);
    image.entry_point = Some(header.e_entry(LE).into()).filter(|&entry| entry != 0 && may_be_run());
    Ok(image)
}

/// Linkers put the section headers last. Segments count only in a file without those, because a
/// separate debug file describes segments that it does not hold.
fn is_cut_short<H: FileHeader<Endian = LE>>(
    header: &H,
    program_headers: &[H::ProgramHeader],
    file_size: u64,
) -> bool {
    let overruns = |(offset, size): (u64, u64)| size > 0 && offset.saturating_add(size) > file_size;
    let table_size = u64::from(header.e_shnum(LE)) * u64::from(header.e_shentsize(LE));
    match header.e_shoff(LE).into() {
        0 => program_headers.iter().any(|segment| overruns(segment.file_range(LE))),
        offset => overruns((offset, table_size)),
    }
}

/// The class counts too: an x32 file has x86-64's machine number, but 32-bit addresses.
fn architecture(header: &impl FileHeader<Endian = LE>) -> Option<Architecture> {
    match (header.e_machine(LE), header.is_type_64()) {
        (elf::EM_X86_64, true) => Some(Architecture::X86_64),
        (elf::EM_AARCH64, true) => Some(Architecture::Aarch64),
        (elf::EM_386, false) => Some(Architecture::I686),
        (elf::EM_RISCV, true) => Some(Architecture::Riscv64),
        (elf::EM_RISCV, false) => Some(Architecture::Riscv32),
        (elf::EM_ARM, false) => Some(Architecture::Arm),
        _ => None,
    }
}

/// Adds what the header describes, or gives `None` and adds nothing if it is damaged.
fn add_program_header<H: FileHeader<Endian = LE>>(
    image: &mut Image,
    header: &H::ProgramHeader,
    file: &Bytes,
) -> Option<()> {
    let (offset, size) = header.file_range(LE);
    let address: u64 = header.p_vaddr(LE).into();
    address.checked_add(size)?;
    // What is left of a file that was cut short is still good.
    let bytes = slice_up_to(file, offset, size)?;
    match header.p_type(LE) {
        elf::PT_LOAD => {
            let executable = header.p_flags(LE).contains(elf::PF_X);
            image.segments.push(Segment { address, offset, bytes, executable });
        }
        elf::PT_NOTE => add_notes::<H>(image, header.notes(LE, &file[..]).ok()??),
        elf::PT_GNU_EH_FRAME => {
            image.sections.push((SectionKind::EhFrameHeader, Section::new(address, bytes)));
        }
        elf::PT_GNU_SFRAME => {
            image.sections.push((SectionKind::Sframe, Section::new(address, bytes)))
        }
        // Other architectures use the same number for other things.
        elf::PT_ARM_EXIDX if image.architecture == Some(Architecture::Arm) => {
            image.sections.push((SectionKind::ArmExidx, Section::new(address, bytes)));
        }
        _ => {}
    }
    Some(())
}

/// Adds what the header describes, or gives `None` and adds nothing if it is damaged.
fn add_section<H: FileHeader<Endian = LE>>(
    image: &mut Image,
    header: &H::SectionHeader,
    table: &SectionTable<'_, H>,
    file: &Bytes,
) -> Option<()> {
    let (offset, size) = header.file_range(LE)?;
    let address: u64 = header.sh_addr(LE).into();
    address.checked_add(size)?;
    if header.sh_flags(LE).contains(elf::SHF_EXECINSTR) {
        image.code_sections.push(address..address + size);
    }
    let bytes = || slice(file, offset, size);
    let plain = || Some(Section::new(address, bytes()?));
    let symbols = |image: &Image| {
        let (offset, size) = table.section(header.link(LE)).ok()?.file_range(LE)?;
        Some(symbols::table::<H>(image, bytes()?, slice(file, offset, size)?))
    };
    match table.section_name(LE, header).ok()? {
        b".eh_frame" => image.sections.push((SectionKind::EhFrame, plain()?)),
        b".eh_frame_hdr" => image.sections.push((SectionKind::EhFrameHeader, plain()?)),
        b".sframe" => image.sections.push((SectionKind::Sframe, plain()?)),
        b".debug_frame" => {
            let section = sections::maybe_compressed::<H>(header, file)?;
            image.sections.push((SectionKind::DebugFrame, section));
        }
        b".zdebug_frame" => {
            image.sections.push((SectionKind::DebugFrame, sections::gnu_compressed(&bytes()?)?));
        }
        b".gopclntab" | b".data.rel.ro.gopclntab" => {
            image.sections.push((SectionKind::GoPclntab, plain()?));
        }
        b".go.buildinfo" => image.has_go_code = true,
        b".debug_info" | b".zdebug_info" => image.has_debug_info = true,
        b".gnu_debuglink" => image.debug_link = DebugLink::read(&bytes()?),
        b".symtab" => image.symbols = symbols(image),
        b".dynsym" => image.exported_symbols = symbols(image),
        b".note.gnu.build-id" => add_notes::<H>(image, header.notes(LE, &file[..]).ok()??),
        _ => {}
    }
    Some(())
}

fn add_notes<H: FileHeader<Endian = LE>>(image: &mut Image, notes: NoteIterator<'_, H>) {
    for note in notes.map_while(Result::ok) {
        image.has_go_code |= note.name() == elf::ELF_NOTE_GO;
        let is_build_id =
            note.name() == elf::ELF_NOTE_GNU && note.n_type(LE) == elf::NT_GNU_BUILD_ID;
        if is_build_id && !note.desc().is_empty() {
            image.build_id = Some(image.bytes.slice_ref(note.desc()));
        }
    }
}
