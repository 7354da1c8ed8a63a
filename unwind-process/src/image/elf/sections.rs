//! Reads single ELF sections. Each function gives `None` for a damaged one.

use bytes::Bytes;
use object::read::elf::{CompressionHeader, FileHeader, SectionHeader};
use object::{CompressionFormat, LittleEndian as LE, elf};

use crate::image::Segment;
use crate::image::file::slice;
use crate::image::section::Section;

/// The segment that would load this section, if it is one that gets loaded.
pub(super) fn as_segment<H: FileHeader<Endian = LE>>(
    header: &H::SectionHeader,
    file: &Bytes,
) -> Option<Segment> {
    let flags = Some(header.sh_flags(LE)).filter(|flags| flags.contains(elf::SHF_ALLOC))?;
    let (offset, size) = header.file_range(LE)?;
    let address: u64 = header.sh_addr(LE).into();
    address.checked_add(size)?;
    let executable = flags.contains(elf::SHF_EXECINSTR);
    Some(Segment { address, offset, bytes: slice(file, offset, size)?, executable })
}

/// A debug section, which is compressed if it has the flag `SHF_COMPRESSED`.
pub(super) fn maybe_compressed<H: FileHeader<Endian = LE>>(
    header: &H::SectionHeader,
    file: &Bytes,
) -> Option<Section> {
    let Some((compression, offset, stored_size)) = header.compression(LE, &file[..]).ok()? else {
        let (offset, size) = header.file_range(LE)?;
        return Some(Section::new(header.sh_addr(LE).into(), slice(file, offset, size)?));
    };
    let format = match compression.ch_type(LE) {
        elf::ELFCOMPRESS_ZLIB => CompressionFormat::Zlib,
        elf::ELFCOMPRESS_ZSTD => CompressionFormat::Zstandard,
        _ => return None,
    };
    let stored = slice(file, offset, stored_size)?;
    Some(Section::compressed(stored, format, compression.ch_size(LE).into()))
}

/// A `.zdebug_*` section, which older linkers write: "ZLIB", a big-endian size, and the stream.
pub(super) fn gnu_compressed(bytes: &Bytes) -> Option<Section> {
    let (size, stream) = bytes.strip_prefix(b"ZLIB")?.split_first_chunk()?;
    let size = u64::from_be_bytes(*size);
    Some(Section::compressed(bytes.slice_ref(stream), CompressionFormat::Zlib, size))
}
