//! Finds the parts of an ELF file that unwinding needs, reading only its headers.

use bytes::Bytes;
use object::elf::{self, FileHeader32, FileHeader64};
use object::read::elf::{
    CompressionHeader, Dyn, FileHeader, GnuHashTable, HashTable, NoteIterator, ProgramHeader,
    SectionHeader, SectionTable,
};
use object::{CompressedData, CompressionFormat, LittleEndian as LE};

use crate::error::LoadErrorKind;
use crate::image::elf::symbols::SymbolTable;
use crate::image::file::slice;
use crate::image::segment::Segment;

/// The most that a compressed `.debug_frame` may grow to, in bytes and as a factor.
const MAX_DECOMPRESSED: u64 = 512 << 20;
const MAX_COMPRESSION_RATIO: u64 = 1024;

/// Bytes and their address in the file's own address space.
#[derive(Debug, Clone)]
pub(crate) struct Section {
    pub(crate) address: u64,
    pub(crate) bytes: Bytes,
}

/// A `.debug_frame` as the file stores it.
#[derive(Debug)]
pub(crate) struct StoredSection {
    bytes: Bytes,
    format: CompressionFormat,
    size: u64,
}

impl StoredSection {
    pub(crate) fn decompress(&self) -> Option<Bytes> {
        if self.format == CompressionFormat::None {
            return Some(self.bytes.clone());
        }
        let limit = (self.bytes.len() as u64).saturating_mul(MAX_COMPRESSION_RATIO);
        if self.size > limit.min(MAX_DECOMPRESSED) {
            return None;
        }
        let stored =
            CompressedData { format: self.format, data: &self.bytes, uncompressed_size: self.size };
        Some(stored.decompress().ok()?.into_owned().into())
    }
}

/// Where things are in one ELF file. A part that is damaged is left out.
#[derive(Debug, Default)]
pub(crate) struct Elf {
    pub(crate) bytes: Bytes,
    pub(crate) machine: u16,
    pub(crate) is_64: bool,
    pub(crate) entry: Option<u64>,
    pub(crate) segments: Vec<Segment>,
    pub(crate) build_id: Option<Bytes>,
    pub(crate) debug_link: Option<Bytes>,
    pub(crate) eh_frame: Option<Section>,
    pub(crate) eh_frame_hdr: Option<Section>,
    pub(crate) debug_frame: Option<StoredSection>,
    pub(crate) exidx: Option<Section>,
    pub(crate) symtab: Option<SymbolTable>,
    pub(crate) dynsym: Option<SymbolTable>,
}

impl Elf {
    pub(crate) fn parse(bytes: Bytes) -> Result<Self, LoadErrorKind> {
        match *bytes {
            [0x7f, b'E', b'L', b'F', _, 2, ..] => Err("big-endian files are not supported"),
            [0x7f, b'E', b'L', b'F', 1, ..] => Self::parse_as::<FileHeader32<LE>>(&bytes),
            [0x7f, b'E', b'L', b'F', ..] => Self::parse_as::<FileHeader64<LE>>(&bytes),
            _ => Err("it does not start with the ELF magic number"),
        }
        .map_err(LoadErrorKind::BadElf)
    }

    pub(crate) fn is_arm(&self) -> bool {
        self.machine == elf::EM_ARM.0
    }

    pub(crate) fn segment_at(&self, address: u64) -> Option<&Segment> {
        self.segments.iter().find(|segment| segment.bytes_from(address).is_some())
    }

    /// The bytes from `address` to the end of its segment.
    pub(crate) fn section_from(&self, address: u64) -> Option<Section> {
        let segment = self.segment_at(address)?;
        let bytes = segment.bytes.slice_ref(segment.bytes_from(address)?);
        Some(Section { address, bytes })
    }

    fn parse_as<H: FileHeader<Endian = LE>>(bytes: &Bytes) -> Result<Self, &'static str> {
        let data = &bytes[..];
        let header = H::parse(data).map_err(|_| "its header is damaged")?;
        let program_headers =
            header.program_headers(LE, data).map_err(|_| "its program headers are damaged")?;
        let mut elf = Self {
            bytes: bytes.clone(),
            machine: header.e_machine(LE).0,
            is_64: header.is_type_64(),
            ..Self::default()
        };
        for program_header in program_headers {
            elf.add_program_header::<H>(program_header, data);
        }
        // An image that was copied from memory has no section headers, whatever its header says.
        let sections = header.sections(LE, data).unwrap_or_default();
        for section in sections.iter() {
            elf.add_section(section, &sections, data, program_headers.is_empty());
        }
        let dynamic =
            || program_headers.iter().find_map(|p| p.dynamic(LE, data).ok()?).unwrap_or_default();
        if elf.dynsym.is_none() {
            elf.dynsym = elf.dynamic_symbols::<H>(dynamic());
        }
        // Older linkers give every library an entry point, at whatever function comes first.
        let is_program = || {
            program_headers.iter().any(|p| p.p_type(LE) == elf::PT_INTERP)
                || dynamic().iter().all(|entry| entry.d_tag(LE) != elf::DT_NEEDED)
        };
        elf.entry = Some(header.e_entry(LE).into()).filter(|&entry| entry != 0 && is_program());
        Ok(elf)
    }

    fn add_program_header<H: FileHeader<Endian = LE>>(
        &mut self,
        header: &H::ProgramHeader,
        data: &[u8],
    ) -> Option<()> {
        let (offset, size) = header.file_range(LE);
        let address: u64 = header.p_vaddr(LE).into();
        address.checked_add(size)?;
        // What is left of a file that was cut short is still good.
        let size = size.min((data.len() as u64).checked_sub(offset)?);
        let bytes = slice(&self.bytes, offset, size)?;
        match header.p_type(LE) {
            elf::PT_LOAD => {
                let executable = header.p_flags(LE).contains(elf::PF_X);
                self.segments.push(Segment { address, offset, bytes, executable });
            }
            elf::PT_NOTE => self.add_notes::<H>(header.notes(LE, data).ok()??),
            elf::PT_GNU_EH_FRAME => self.eh_frame_hdr = Some(Section { address, bytes }),
            elf::PT_ARM_EXIDX if self.is_arm() => self.exidx = Some(Section { address, bytes }),
            _ => {}
        }
        Some(())
    }

    fn add_section<H: FileHeader<Endian = LE>>(
        &mut self,
        header: &H::SectionHeader,
        sections: &SectionTable<'_, H>,
        data: &[u8],
        stands_for_segment: bool,
    ) -> Option<()> {
        let (offset, size) = header.file_range(LE)?;
        let address: u64 = header.sh_addr(LE).into();
        address.checked_add(size)?;
        let bytes = || slice(&self.bytes, offset, size);
        let flags = header.sh_flags(LE);
        // Some files that `perf inject --jit` writes have no program headers.
        if stands_for_segment && flags.contains(elf::SHF_ALLOC) {
            let executable = flags.contains(elf::SHF_EXECINSTR);
            self.segments.push(Segment { address, offset, bytes: bytes()?, executable });
        }
        let symbols = || {
            let (offset, size) = sections.section(header.link(LE)).ok()?.file_range(LE)?;
            Some(SymbolTable::new(bytes()?, slice(&self.bytes, offset, size)?, self.is_64))
        };
        match sections.section_name(LE, header).ok()? {
            b".eh_frame" => self.eh_frame = Some(Section { address, bytes: bytes()? }),
            b".eh_frame_hdr" => self.eh_frame_hdr = Some(Section { address, bytes: bytes()? }),
            b".debug_frame" => self.debug_frame = self.stored::<H>(header, data),
            b".zdebug_frame" => self.debug_frame = gnu_compressed(&bytes()?),
            b".gnu_debuglink" => self.debug_link = bytes(),
            b".symtab" => self.symtab = symbols(),
            b".dynsym" => self.dynsym = symbols(),
            b".note.gnu.build-id" => self.add_notes::<H>(header.notes(LE, data).ok()??),
            _ => {}
        }
        Some(())
    }

    fn add_notes<H: FileHeader<Endian = LE>>(&mut self, notes: NoteIterator<'_, H>) {
        for note in notes.map_while(Result::ok) {
            let is_build_id =
                note.name() == elf::ELF_NOTE_GNU && note.n_type(LE) == elf::NT_GNU_BUILD_ID;
            if is_build_id && !note.desc().is_empty() {
                self.build_id = Some(self.bytes.slice_ref(note.desc()));
            }
        }
    }

    fn stored<H: FileHeader<Endian = LE>>(
        &self,
        header: &H::SectionHeader,
        data: &[u8],
    ) -> Option<StoredSection> {
        let Some((compression, offset, stored_size)) = header.compression(LE, data).ok()? else {
            let (offset, size) = header.file_range(LE)?;
            let bytes = slice(&self.bytes, offset, size)?;
            return Some(StoredSection { bytes, format: CompressionFormat::None, size });
        };
        let format = match compression.ch_type(LE) {
            elf::ELFCOMPRESS_ZLIB => CompressionFormat::Zlib,
            elf::ELFCOMPRESS_ZSTD => CompressionFormat::Zstandard,
            _ => return None,
        };
        let bytes = slice(&self.bytes, offset, stored_size)?;
        Some(StoredSection { bytes, format, size: compression.ch_size(LE).into() })
    }

    /// Finds `.dynsym` as the dynamic loader does. Only the hash tables tell its length.
    fn dynamic_symbols<H: FileHeader<Endian = LE>>(
        &self,
        dynamic: &[H::Dyn],
    ) -> Option<SymbolTable> {
        let table = |tag| {
            let entry = dynamic.iter().find(|entry| entry.d_tag(LE) == tag)?;
            Some(self.section_from(entry.d_val(LE).into())?.bytes)
        };
        let count = match table(elf::DT_HASH) {
            Some(hash) => HashTable::<H>::parse(LE, &hash).ok()?.symbol_table_length(),
            None => {
                let hash = table(elf::DT_GNU_HASH)?;
                GnuHashTable::<H>::parse(LE, &hash).ok()?.symbol_table_length(LE)?
            }
        };
        let size = u64::from(count) * size_of::<H::Sym>() as u64;
        let symbols = slice(&table(elf::DT_SYMTAB)?, 0, size)?;
        Some(SymbolTable::new(symbols, table(elf::DT_STRTAB)?, self.is_64))
    }
}

/// The form from before `SHF_COMPRESSED`: "ZLIB", a big-endian size, the stream.
fn gnu_compressed(bytes: &Bytes) -> Option<StoredSection> {
    let (size, stream) = bytes.strip_prefix(b"ZLIB")?.split_first_chunk()?;
    Some(StoredSection {
        bytes: bytes.slice_ref(stream),
        format: CompressionFormat::Zlib,
        size: u64::from_be_bytes(*size),
    })
}
