//! Makes an [`Image`] of a Mach-O file, reading only its load commands.
//!
//! Everything is found through its segment. So a file, an image in memory and one in the shared
//! cache differ only in where their segments lie.

use std::ops::Range;
use std::sync::Arc;

use bytes::Bytes;
use object::macho::{self, MachHeader64, Section64, SegmentCommand64};
use object::read::macho::{LoadCommandVariant, MachHeader, Section as _, Segment as _};
use object::{LittleEndian as LE, pod};
use unwind_core::{Abi, Architecture};

use super::symbols::{MachOSymbols, StubNames};
use crate::error::LoadErrorKind;
use crate::image::file::slice_up_to;
use crate::image::section::Section;
use crate::image::segment::MAX_SEGMENTS;
use crate::image::{IdScheme, Image, SectionKind, Segment};

/// That of 64-bit little-endian files, the only kind that macOS still runs.
pub(crate) const MAGIC: &[u8] = &macho::MH_MAGIC_64.to_le_bytes();

/// The functions in which the kernel starts a process or a thread, by the library that has them.
const ROOTS: [(&[u8], &[&[u8]]); 3] = [
    (b"/dyld", &[b"start", b"__dyld_start"]),
    (b"/libdyld.dylib", &[b"start"]),
    (b"/libsystem_pthread.dylib", &[b"_thread_start", b"_start_wqthread"]),
];

type SegmentCommand = SegmentCommand64<LE>;

pub(crate) fn parse(bytes: Bytes) -> Result<Image, LoadErrorKind> {
    parse_with(&bytes, |segment, _| slice_up_to(&bytes, segment.fileoff(LE), segment.filesize(LE)))
}

pub(crate) fn parse_loaded(bytes: Bytes) -> Result<Image, LoadErrorKind> {
    parse_with(&bytes, |segment, header_address| {
        slice_up_to(&bytes, segment.vmaddr(LE).checked_sub(header_address)?, segment.filesize(LE))
    })
}

/// `bytes` start at the header. `locate` finds a segment's bytes, given the header's address.
pub(super) fn parse_with(
    bytes: &Bytes,
    locate: impl Fn(&SegmentCommand, u64) -> Option<Bytes>,
) -> Result<Image, LoadErrorKind> {
    let damaged = |_| LoadErrorKind::BadMachO("its load commands are damaged");
    let header = MachHeader64::<LE>::parse(&bytes[..], 0)
        .map_err(|_| LoadErrorKind::BadMachO("its header is damaged"))?;
    let cpu = header.cputype(LE);
    let image = Image {
        bytes: bytes.clone(),
        architecture: architecture(cpu),
        abi: Abi::Apple,
        machine: cpu.0 as u16,
        has_64_bit_addresses: true,
        id_scheme: IdScheme::Uuid,
        ..Image::default()
    };
    let mut reader = CommandReader { image, ..CommandReader::default() };
    let mut commands = header.load_commands(LE, &bytes[..], 0).map_err(damaged)?;
    while let Some(command) = commands.next().map_err(damaged)? {
        match command.variant() {
            Ok(LoadCommandVariant::Segment64(segment, sections)) => {
                if reader.image.segments.len() == MAX_SEGMENTS {
                    return Err(LoadErrorKind::BadMachO("it has more than 256 segments"));
                }
                let sections = segment.sections(LE, sections).map_err(damaged)?;
                reader.add_segment(segment, sections, &locate);
            }
            Ok(LoadCommandVariant::IdDylib(library)) => {
                reader.install_name = command.string(LE, library.dylib.name).unwrap_or_default();
            }
            Ok(LoadCommandVariant::IdDylinker(loader)) => {
                reader.install_name = command.string(LE, loader.name).unwrap_or_default();
            }
            Ok(other) => reader.add_command(other),
            // One that is damaged is left out, as long as the next one can be found.
            Err(_) => {}
        }
    }
    if reader.image.segments.is_empty() {
        return Err(LoadErrorKind::BadMachO("it has no segment with contents"));
    }
    Ok(reader.finish())
}

pub(super) fn architecture(cpu: macho::CpuType) -> Option<Architecture> {
    match cpu {
        macho::CPU_TYPE_X86_64 => Some(Architecture::X86_64),
        macho::CPU_TYPE_ARM64 => Some(Architecture::Aarch64),
        _ => None,
    }
}

/// Gathers what the load commands say, which may come in any order.
#[derive(Default)]
struct CommandReader<'a> {
    image: Image,
    install_name: &'a [u8],
    /// The file offset and the bytes of `__LINKEDIT`, which holds all that concerns symbols.
    link_edit: (u64, Bytes),
    symbol_table: Option<&'a macho::SymtabCommand<LE>>,
    dynamic_symbols: Option<&'a macho::DysymtabCommand<LE>>,
    function_starts: Option<&'a macho::LinkeditDataCommand<LE>>,
    code_sections: Vec<Range<u64>>,
    stub_sections: Vec<StubNames>,
}

impl<'a> CommandReader<'a> {
    fn add_segment(
        &mut self,
        command: &SegmentCommand,
        sections: &[Section64<LE>],
        locate: &impl Fn(&SegmentCommand, u64) -> Option<Bytes>,
    ) {
        let (address, size) = (command.vmaddr(LE), command.filesize(LE));
        // A dSYM lists the code's sections, though it does not hold them.
        let code =
            sections.iter().filter(|it| it.flags(LE).contains(macho::S_ATTR_PURE_INSTRUCTIONS));
        self.code_sections
            .extend(code.map(|it| it.addr(LE)..it.addr(LE).saturating_add(it.size(LE))));
        if size == 0 || address.checked_add(size).is_none() {
            return;
        }
        // The first segment with contents holds the header.
        let header_address = self.image.segments.first().map_or(address, |first| first.address);
        let bytes = locate(command, header_address).unwrap_or_default();
        self.image.is_cut_short |= (bytes.len() as u64) < size;
        if command.name() == b"__LINKEDIT" {
            self.link_edit = (command.fileoff(LE), bytes.clone());
        }
        let executable = command.initprot(LE).contains(macho::VM_PROT_EXECUTE);
        // In the shared cache, offsets count from the start of one of its files.
        let offset = if self.image.segments.is_empty() { 0 } else { command.fileoff(LE) };
        if offset.checked_add(size).is_some() {
            self.image.segments.push(Segment { address, offset, bytes, executable });
            sections.iter().for_each(|section| _ = self.add_section(section));
        }
    }

    fn add_section(&mut self, section: &Section64<LE>) -> Option<()> {
        let address = section.addr(LE);
        let bytes = slice_up_to(&self.image.bytes_from(address)?, 0, section.size(LE))?;
        if section.section_type(LE) == macho::S_SYMBOL_STUBS {
            self.stub_sections.push(StubNames {
                addresses: address..address + bytes.len() as u64,
                stub_size: section.symbol_stub_size(LE),
                first_indirect_symbol: section.reserved1(LE),
            });
        }
        let kind = match section.name() {
            b"__unwind_info" => SectionKind::CompactUnwind,
            b"__gopclntab" => SectionKind::GoPclntab,
            b"__eh_frame" => SectionKind::MachOEhFrame,
            b"__stubs" | b"__auth_stubs" => SectionKind::Stubs,
            b"__stub_helper" => SectionKind::StubHelpers,
            _ => return None,
        };
        self.image.sections.push((kind, Section::new(address, bytes)));
        Some(())
    }

    fn add_command(&mut self, command: LoadCommandVariant<'a, LE>) {
        match command {
            LoadCommandVariant::Uuid(command) => {
                self.image.build_id = Some(Bytes::copy_from_slice(&command.uuid));
            }
            LoadCommandVariant::Symtab(command) => self.symbol_table = Some(command),
            LoadCommandVariant::Dysymtab(command) => self.dynamic_symbols = Some(command),
            LoadCommandVariant::LinkeditData(command)
                if command.cmd.get(LE) == macho::LC_FUNCTION_STARTS =>
            {
                self.function_starts = Some(command);
            }
            // The kernel starts such a program itself. `LC_MAIN` is no root, since dyld calls it.
            LoadCommandVariant::Thread(_, state) if self.image.roots.is_empty() => {
                self.image.roots.extend(first_pc(self.image.architecture, state));
            }
            _ => {}
        }
    }

    fn finish(self) -> Image {
        let Self { mut image, link_edit: (link_edit_offset, link_edit), .. } = self;
        let linked = |offset: &object::U32<LE>, count: &object::U32<LE>, entry_size: u64| {
            let start = u64::from(offset.get(LE)).checked_sub(link_edit_offset)?;
            slice_up_to(&link_edit, start, u64::from(count.get(LE)) * entry_size)
        };
        let table = self.symbol_table;
        let mut symbols = MachOSymbols {
            entries: table.and_then(|it| linked(&it.symoff, &it.nsyms, 16)).unwrap_or_default(),
            strings: table.and_then(|it| linked(&it.stroff, &it.strsize, 1)).unwrap_or_default(),
            indirect_symbols: (self.dynamic_symbols)
                .and_then(|it| linked(&it.indirectsymoff, &it.nindirectsyms, 4))
                .unwrap_or_default(),
            function_starts: (self.function_starts)
                .and_then(|it| linked(&it.dataoff, &it.datasize, 1))
                .unwrap_or_default(),
            header_address: image.base_address(),
            code_sections: self.code_sections,
            stub_sections: self.stub_sections,
        };
        symbols.code_sections.sort_by_key(|section| section.start);
        image.code_sections.clone_from(&symbols.code_sections);
        let roots = ROOTS.iter().filter(|(library, _)| self.install_name.ends_with(library));
        for name in roots.flat_map(|(_, names)| *names) {
            image.roots.extend(symbols.address_of(name));
        }
        image.symbols_list_every_function = !symbols.function_starts.is_empty();
        image.symbols = Some(Arc::new(symbols));
        image
    }
}

/// The PC in the registers of `LC_UNIXTHREAD`, which follow a word for their kind and length.
fn first_pc(architecture: Option<Architecture>, state: &[u8]) -> Option<u64> {
    let index = if architecture? == Architecture::X86_64 { 16 } else { 32 };
    let (pc, _) = pod::from_bytes::<object::U64<LE>>(state.get(8 + 8 * index..)?).ok()?;
    Some(pc.get(LE))
}
