//! The parts of a file that hold unwind tables.

use bytes::Bytes;
use object::{CompressedData, CompressionFormat};

/// The most that a compressed section may grow to, in bytes and as a factor. The file states the
/// size, so without a limit a damaged one could ask for any amount of memory.
const MAX_DECOMPRESSED: u64 = 512 << 20;
const MAX_COMPRESSION_RATIO: u64 = 1024;

/// What a section holds, whatever its file format calls it.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub(crate) enum SectionKind {
    /// DWARF call frame information that is loaded with the code, for exceptions.
    EhFrame,
    /// The linker's sorted index of [`EhFrame`](Self::EhFrame).
    EhFrameHeader,
    /// DWARF call frame information for debuggers.
    DebugFrame,
    /// The simple frame format of GNU's assembler.
    Sframe,
    /// The index of ARM's exception tables.
    ArmExidx,
    /// The table of Go's runtime.
    GoPclntab,
    /// The index of the unwind data of Windows.
    Pdata,
    /// Apple's compact unwind information.
    CompactUnwind,
    /// The DWARF that goes with it, for the functions that it cannot describe.
    MachOEhFrame,
    /// The jumps by which Mach-O code calls other libraries.
    Stubs,
    /// The code that binds those on their first use.
    StubHelpers,
}

#[derive(Debug)]
pub(crate) struct Section {
    pub(crate) address: u64,
    stored: Bytes,
    compression: CompressionFormat,
    size: u64,
}

impl Section {
    pub(super) fn new(address: u64, bytes: Bytes) -> Self {
        let size = bytes.len() as u64;
        Self { address, stored: bytes, compression: CompressionFormat::None, size }
    }

    /// A section that claims to decompress to `size` bytes. It is never loaded, so has no address.
    pub(super) fn compressed(stored: Bytes, compression: CompressionFormat, size: u64) -> Self {
        Self { address: 0, stored, compression, size }
    }

    /// The section's contents, or `None` if they cannot be decompressed.
    pub(crate) fn bytes(&self) -> Option<Bytes> {
        if self.compression == CompressionFormat::None {
            return Some(self.stored.clone());
        }
        self.decompressed()
    }

    /// Not inlined, since the decompressor keeps 50 KB on the stack.
    #[inline(never)]
    fn decompressed(&self) -> Option<Bytes> {
        let limit = (self.stored.len() as u64).saturating_mul(MAX_COMPRESSION_RATIO);
        if self.size > limit.min(MAX_DECOMPRESSED) {
            return None;
        }
        let (format, uncompressed_size) = (self.compression, self.size);
        let stored = CompressedData { format, data: &self.stored, uncompressed_size };
        Some(stored.decompress().ok()?.into_owned().into())
    }
}
