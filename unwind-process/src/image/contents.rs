//! What unwinding needs to know of one executable or library.

use std::ops::Range;
use std::path::{Path, PathBuf};
use std::sync::Arc;

use bytes::Bytes;
use unwind_core::{Abi, Architecture, FileAddress};

use super::section::{Section, SectionKind};
use super::{Segment, SymbolTable};

/// Where things are in one file. A part that is damaged is left out.
///
/// Addresses are the file's own, before any load bias. All bytes are views of the file, not copies.
#[derive(Debug, Default)]
pub(crate) struct Image {
    /// The whole file.
    pub(crate) bytes: Bytes,
    /// Where on this machine the file is, if it was opened by a path.
    pub(crate) location: Option<PathBuf>,
    /// The headers describe more than the file holds.
    pub(crate) is_cut_short: bool,
    /// The file has debug information of its own, and needs no separate file for it.
    pub(crate) has_debug_info: bool,
    /// Go's linker had a part in it, so it has a Go table, even if no section is named for that.
    pub(crate) has_go_code: bool,
    /// `None` for an architecture that cannot be unwound.
    pub(crate) architecture: Option<Architecture>,
    /// The calling convention that the file's code keeps.
    pub(crate) abi: Abi,
    /// The format's own number for the architecture, which error messages quote.
    pub(crate) machine: u16,
    pub(crate) has_64_bit_addresses: bool,
    /// Where a program starts to run. A library has none.
    pub(crate) entry_point: Option<u64>,
    /// The file is certainly a program, and not a library that has an entry point.
    pub(crate) is_program: bool,
    /// The addresses of functions in which the system starts a process or a thread.
    pub(crate) roots: Vec<u64>,
    pub(crate) segments: Vec<Segment>,
    /// The parts of the executable segments that hold code, if the file says.
    pub(super) code_sections: Vec<Range<u64>>,
    /// The size in memory of an image that is always loaded whole, from its header on.
    pub(crate) loaded_size: Option<u64>,
    /// The bytes by which the linker tells this build from every other.
    pub(crate) build_id: Option<Bytes>,
    pub(crate) id_scheme: IdScheme,
    pub(crate) debug_link: Option<DebugLink>,
    /// Where the unwind tables are. Of two sections of one kind, the later one counts.
    pub(super) sections: Vec<(SectionKind, Section)>,
    /// The full symbol table, which stripping removes.
    pub(crate) symbols: Option<Arc<dyn SymbolTable>>,
    /// Those know where every function starts, even if the file is stripped.
    pub(crate) symbols_list_every_function: bool,
    /// The symbols that the dynamic loader needs, which even a stripped file keeps.
    pub(crate) exported_symbols: Option<Arc<dyn SymbolTable>>,
}

/// A stripped file's reference to the file that holds its debug information.
#[derive(Debug)]
pub(crate) struct DebugLink {
    /// A name without any directory.
    pub(crate) file_name: String,
    /// The CRC-32 of the whole debug file.
    pub(crate) checksum: u32,
}

impl DebugLink {
    /// From a `.gnu_debuglink` section: a name, zeroes up to a multiple of four bytes, and a checksum.
    pub(super) fn read(bytes: &[u8]) -> Option<Self> {
        let length = bytes.iter().position(|&byte| byte == 0)?;
        let name = str::from_utf8(&bytes[..length]).ok()?;
        let checksum = bytes.get((length + 1).next_multiple_of(4)..)?.first_chunk()?;
        Some(Self {
            file_name: Path::new(name).file_name()?.to_str()?.to_owned(),
            checksum: u32::from_le_bytes(*checksum),
        })
    }
}

/// How a file's format tells one build from another.
#[derive(Debug, Default)]
pub(crate) enum IdScheme {
    /// The build id is a hash of any length.
    #[default]
    Gnu,
    /// The build id is a UUID.
    Uuid,
    /// The build id is the GUID and the age of a PDB, both big-endian. The binary has another id.
    CodeView { timestamp: u32, loaded_size: u32, pdb_path: Option<String> },
}

impl Image {
    /// An image with no contents, for a file that could not be loaded.
    pub(crate) fn missing(build_id: Option<&[u8]>) -> Self {
        Self { build_id: build_id.map(Bytes::copy_from_slice), ..Self::default() }
    }

    /// An image of nothing but the `.eh_frame` that a runtime gave for code that it generated.
    pub(crate) fn of_eh_frame(address: u64, bytes: Bytes, has_64_bit_addresses: bool) -> Self {
        let sections = vec![(SectionKind::EhFrame, Section::new(address, bytes))];
        Self { sections, has_64_bit_addresses, ..Self::default() }
    }

    pub(crate) fn section(&self, kind: SectionKind) -> Option<&Section> {
        self.sections.iter().rfind(|(found, _)| *found == kind).map(|(_, section)| section)
    }

    pub(crate) fn section_contents(&self, kind: SectionKind) -> Option<(FileAddress, Bytes)> {
        let section = self.section(kind)?;
        Some((FileAddress::new(section.address), section.bytes()?))
    }

    /// The address of the first segment. In PE and Mach-O files, that holds the header.
    pub(crate) fn base_address(&self) -> u64 {
        self.segments.first().map_or(0, |segment| segment.address)
    }

    pub(crate) fn code_segments(&self) -> impl Iterator<Item = &Segment> {
        self.segments.iter().filter(|segment| segment.executable)
    }

    /// The code whose bytes the file holds, in order and without overlaps.
    pub(crate) fn code_ranges(&self) -> Vec<Range<u64>> {
        let in_file = |section: &Range<u64>| {
            let segment = self.segment_at(section.start).filter(|segment| segment.executable)?;
            Some(section.start..section.end.min(segment.address + segment.size()))
        };
        let mut ranges: Vec<_> = match &self.code_sections[..] {
            [] => self.code_segments().map(|it| it.address..it.address + it.size()).collect(),
            sections => sections.iter().filter_map(in_file).collect(),
        };
        ranges.sort_unstable_by_key(|range| range.start);
        let mut end = 0;
        ranges.retain_mut(|range| {
            range.start = range.start.max(end);
            end = end.max(range.end);
            !range.is_empty()
        });
        ranges
    }

    pub(crate) fn segment_at(&self, address: u64) -> Option<&Segment> {
        self.segments.iter().find(|segment| segment.bytes_from(address).is_some())
    }

    /// The bytes from `address` to the end of its segment, for data whose size no header gives.
    pub(crate) fn bytes_from(&self, address: u64) -> Option<Bytes> {
        let segment = self.segment_at(address)?;
        Some(segment.bytes.slice_ref(segment.bytes_from(address)?))
    }
}
