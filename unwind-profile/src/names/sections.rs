//! The sections of a file, whatever its format and however they are stored.

use std::borrow::Cow;

use addr2line::gimli::{EndianSlice, LittleEndian, SectionId};
use object::{CompressionFormat, File, Object, ObjectSection};
use typed_arena::Arena;
use unwind_process::Module;

/// The most that a compressed section may grow to, in bytes and as a factor.
const MAX_DECOMPRESSED: u64 = 2 << 30;
const MAX_COMPRESSION_RATIO: u64 = 1024;

/// A section's bytes, in the form in which gimli reads them.
pub(super) type Reader<'a> = EndianSlice<'a, LittleEndian>;

/// Keeps decompressed sections, made-up names and further files for as long as the tables that borrow them.
#[derive(Default)]
pub(super) struct Buffers {
    bytes: Arena<Vec<u8>>,
    files: Arena<Module>,
}

impl Buffers {
    pub(super) fn keep<'a>(&'a self, bytes: Cow<'a, [u8]>) -> &'a [u8] {
        match bytes {
            Cow::Borrowed(bytes) => bytes,
            Cow::Owned(bytes) => self.bytes.alloc(bytes),
        }
    }

    pub(super) fn parse(&self, file: Module) -> Option<File<'_>> {
        File::parse(self.files.alloc(file).bytes()?).ok()
    }
}

/// The DWARF section `id`, which the file calls `name`. It is empty if it is missing or of no use.
pub(super) fn dwarf_section<'a>(
    file: &File<'a>,
    id: SectionId,
    name: Option<&str>,
    buffers: &'a Buffers,
) -> Reader<'a> {
    use SectionId::*;
    // These are large, often compressed, and say nothing about functions or lines.
    let unused = matches!(
        id,
        DebugLoc | DebugLocLists | DebugMacinfo | DebugMacro | DebugNames | DebugTypes
    );
    let bytes = name.filter(|_| !unused).and_then(|name| section(file, name, buffers));
    Reader::new(bytes.unwrap_or_default(), LittleEndian)
}

pub(super) fn section<'a>(file: &File<'a>, name: &str, buffers: &'a Buffers) -> Option<&'a [u8]> {
    let stored = file.section_by_name(name)?.compressed_data().ok()?;
    let is_compressed = stored.format != CompressionFormat::None;
    if is_compressed && stored.uncompressed_size > size_limit(stored.data) {
        return None;
    }
    Some(buffers.keep(stored.decompress().ok()?))
}

/// MiniDebugInfo: an xz-compressed ELF file with the symbols that `.dynsym` lacks.
#[cfg(feature = "minidebuginfo")]
pub(super) fn embedded_file<'a>(file: &File<'a>, buffers: &'a Buffers) -> Option<File<'a>> {
    use std::io::Read;

    /// The decoder may use twice the memory that the dictionary of `xz -9` takes.
    const MAX_DECODER_KIB: u32 = 128 << 10;

    let stored = section(file, ".gnu_debugdata", buffers)?;
    let decoder = lzma_rust2::XzReader::new_mem_limit(stored, false, MAX_DECODER_KIB);
    let mut bytes = Vec::new();
    decoder.take(size_limit(stored)).read_to_end(&mut bytes).ok()?;
    File::parse(buffers.keep(bytes.into())).ok()
}

#[cfg(not(feature = "minidebuginfo"))]
pub(super) fn embedded_file<'a>(_: &File<'a>, _: &'a Buffers) -> Option<File<'a>> {
    None
}

fn size_limit(stored: &[u8]) -> u64 {
    (stored.len() as u64).saturating_mul(MAX_COMPRESSION_RATIO).min(MAX_DECOMPRESSED)
}
