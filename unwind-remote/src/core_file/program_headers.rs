//! The program headers of a core file or a binary, of either word size.

use object::LittleEndian as LE;
use object::elf::{FileHeader32, FileHeader64, FileType, ProgramFlags, ProgramType};
use object::read::elf::{FileHeader, ProgramHeader};

pub(super) struct Headers {
    pub(super) file_kind: FileType,
    pub(super) entry_point: u64,
    pub(super) segments: Vec<Header>,
}

#[derive(Clone, Copy)]
pub(super) struct Header {
    pub(super) kind: ProgramType,
    pub(super) flags: ProgramFlags,
    pub(super) address: u64,
    pub(super) size: u64,
    pub(super) offset: u64,
    pub(super) size_in_file: u64,
}

impl Headers {
    pub(super) fn parse(file: &[u8]) -> Option<Self> {
        Self::parse_as::<FileHeader64<LE>>(file)
            .or_else(|| Self::parse_as::<FileHeader32<LE>>(file))
    }

    fn parse_as<H: FileHeader<Endian = LE>>(file: &[u8]) -> Option<Self> {
        let header = H::parse(file).ok().filter(|header| header.is_little_endian())?;
        let segment = |it: &H::ProgramHeader| Header {
            kind: it.p_type(LE),
            flags: it.p_flags(LE),
            address: it.p_vaddr(LE).into(),
            size: it.p_memsz(LE).into(),
            offset: it.p_offset(LE).into(),
            size_in_file: it.p_filesz(LE).into(),
        };
        Some(Self {
            file_kind: header.e_type(LE),
            entry_point: header.e_entry(LE).into(),
            segments: header.program_headers(LE, file).ok()?.iter().map(segment).collect(),
        })
    }

    pub(super) fn of_kind(&self, kind: ProgramType) -> impl Iterator<Item = &Header> {
        self.segments.iter().filter(move |segment| segment.kind == kind)
    }
}

impl Header {
    /// Where its bytes lie in a file of this length, as far as they are there.
    pub(super) fn place_in(&self, file_length: usize) -> std::ops::Range<usize> {
        let clip = |offset: u64| offset.min(file_length as u64) as usize;
        clip(self.offset)..clip(self.offset.saturating_add(self.size_in_file))
    }
}
