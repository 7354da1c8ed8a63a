//! The headers of an ELF file that is loaded in this process. Nothing here allocates.

use std::ops::Range;

use object::elf::{self, ProgramType};
use object::read::elf::{FileHeader as _, NoteIterator, ProgramHeader as _};
use object::{LittleEndian as LE, pod};

use crate::os::memory;
use crate::world::Fingerprint;
use crate::world::LibraryId;

#[cfg(target_pointer_width = "64")]
pub(super) type FileHeader = elf::FileHeader64<LE>;
#[cfg(target_pointer_width = "32")]
pub(super) type FileHeader = elf::FileHeader32<LE>;
pub(super) type DynamicEntry = <FileHeader as object::read::elf::FileHeader>::Dyn;
type ProgramHeader = <FileHeader as object::read::elf::FileHeader>::ProgramHeader;

/// Room for the program headers of one file, and after them for its notes.
pub(super) type HeaderBuffer = [u8; 4096];

/// The part of a segment that comes from the file, at its addresses in the process.
#[derive(Clone, Debug, PartialEq, Eq, Hash)]
pub(super) struct Segment {
    pub(super) range: Range<u64>,
    pub(super) file_offset: u64,
    pub(super) is_code: bool,
}

/// What a library's fingerprint was made of.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub(super) enum Evidence {
    BuildId,
    /// The program headers from this offset of the file on.
    Headers(usize),
}

pub(super) struct LoadedElf<'a> {
    headers: &'a [ProgramHeader],
    bias: usize,
    fingerprint: Fingerprint,
    pub(super) evidence: Evidence,
}

#[allow(clippy::useless_conversion, reason = "the fields are narrower on 32-bit targets")]
impl<'a> LoadedElf<'a> {
    /// Reads the file whose first byte is at `start`.
    ///
    /// Program headers nearly always follow in the same segment. For a file in which a tool has
    /// moved them, `locate` may give the address of a file offset.
    pub(super) fn read(
        start: usize,
        locate: impl FnOnce(u64) -> Option<usize>,
        buffer: &'a mut HeaderBuffer,
    ) -> Option<Self> {
        let file_header: [u8; size_of::<FileHeader>()] = memory::read_array(start)?;
        let file_header = FileHeader::parse(&file_header[..]).ok()?;
        let offset = u64::from(file_header.e_phoff(LE));
        let address = locate(offset).or_else(|| start.checked_add(offset as usize))?;
        let size = usize::from(file_header.e_phnum(LE)) * size_of::<ProgramHeader>();
        let (table, notes) = buffer.split_at_mut_checked(size)?;
        let table = Some(memory::read_into(address, table)).filter(|table| table.len() == size)?;
        let headers: &[ProgramHeader] = pod::slice_from_all_bytes(table).ok()?;

        let first = headers.iter().position(|header| header.p_type(LE) == elf::PT_LOAD)?;
        let (load, skipped) = (headers.get(first)?, first * size_of::<ProgramHeader>());
        let bias = start.wrapping_sub(load.p_vaddr(LE).wrapping_sub(load.p_offset(LE)) as usize);
        let mut loaded = Self {
            headers,
            bias,
            fingerprint: Fingerprint::new(address.wrapping_add(skipped), table.get(skipped..)?),
            evidence: Evidence::Headers((offset as usize).wrapping_add(skipped)),
        };
        if let Some(build_id) = loaded.build_id(notes) {
            (loaded.fingerprint, loaded.evidence) = (build_id, Evidence::BuildId);
        }
        Some(loaded)
    }

    fn build_id(&self, buffer: &mut [u8]) -> Option<Fingerprint> {
        self.headers_of(elf::PT_NOTE).find_map(|header| {
            let address = self.address_of(header);
            let size = buffer.len().min(header.p_filesz(LE) as usize);
            let bytes = memory::read_into(address, buffer.get_mut(..size)?);
            let notes = NoteIterator::<FileHeader>::new(LE, header.p_align(LE), bytes).ok()?;
            let id = notes.map_while(Result::ok).find(|note| {
                note.name() == elf::ELF_NOTE_GNU && note.n_type(LE) == elf::NT_GNU_BUILD_ID
            })?;
            let offset = id.desc().as_ptr().addr().wrapping_sub(bytes.as_ptr().addr());
            (!id.desc().is_empty())
                .then(|| Fingerprint::new(address.wrapping_add(offset), id.desc()))
        })
    }

    fn headers_of(&self, kind: ProgramType) -> impl Iterator<Item = &'a ProgramHeader> + use<'a> {
        self.headers.iter().filter(move |header| header.p_type(LE) == kind)
    }

    fn address_of(&self, header: &ProgramHeader) -> usize {
        self.bias.wrapping_add(header.p_vaddr(LE) as usize)
    }

    pub(super) fn segments(&self, kind: ProgramType) -> impl Iterator<Item = Segment> {
        self.headers_of(kind).map(|header| {
            let start = self.address_of(header) as u64;
            Segment {
                range: start..start.saturating_add(header.p_filesz(LE).into()),
                file_offset: header.p_offset(LE).into(),
                is_code: header.p_flags(LE).contains(elf::PF_X),
            }
        })
    }

    /// How much room its thread-locals may take in each thread.
    pub(super) fn thread_local_bytes(&self) -> usize {
        let room = |tls: &ProgramHeader| tls.p_memsz(LE).saturating_add(tls.p_align(LE)) as usize;
        self.headers_of(elf::PT_TLS).next().map_or(0, room)
    }

    pub(super) fn id(&self) -> LibraryId {
        let ranges = || self.segments(elf::PT_LOAD).map(|segment| segment.range);
        // A bias below zero wraps at the width of a pointer, and a `LoadBias` at 64 bits.
        let bias_of = |load: &ProgramHeader| {
            (self.address_of(load) as u64).wrapping_sub(load.p_vaddr(LE).into())
        };
        LibraryId {
            start: ranges().map(|range| range.start).min().unwrap_or(0),
            end: ranges().map(|range| range.end).max().unwrap_or(0),
            bias: self.headers_of(elf::PT_LOAD).next().map_or(0, bias_of),
            fingerprint: self.fingerprint,
        }
    }
}
