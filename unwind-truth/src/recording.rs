//! What was recorded.

use std::fmt;
use std::ops::Range;

use object::FileKind;
use serde::{Deserialize, Serialize, Serializer};
use unwind_core::{Abi, Architecture, LoadBias, Version};

/// Stacks are kept in aligned blocks of this size, each stored once.
pub(crate) const BLOCK: usize = 64;
/// A deeper stack is not sampled.
pub(crate) const MAX_STACK_COPY: u64 = 1 << 20;

/// The samples of one run, each with its true stack, and all the code and tables that they need.
///
/// It is also a plain [`CodeMap`](unwind_core::CodeMap) of that run, which knows no symbols.
///
/// As bytes it is the line `unwind-truth`, a version byte, then zlib-compressed postcard. It holds
/// a copy of every file whose code ran, so mind their licences before you publish one.
pub struct Recording {
    pub(crate) contents: Contents,
    pub(crate) version: Version,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub(crate) enum Machine {
    X86_64,
    Aarch64,
    Arm,
    I686,
    Riscv64,
    Riscv32,
}

#[derive(Serialize)]
pub(crate) struct Contents {
    pub(crate) machine: Machine,
    #[serde(serialize_with = "write_images")]
    pub(crate) images: Vec<Image>,
    /// A forest: each caller's parent comes before it.
    pub(crate) callers: Vec<Caller>,
    pub(crate) blocks: Vec<u8>,
    pub(crate) samples: Vec<StoredSample>,
}

/// Deriving `Serialize` for [`Image`] would make serde part of the public API.
fn write_images<S: Serializer>(images: &[Image], to: S) -> Result<S::Ok, S::Error> {
    to.collect_seq(images.iter().map(|it| (&it.name, it.bias, &it.segments, &it.bytes)))
}

/// An executable or a library, or a page of code that belongs to none.
pub struct Image {
    pub(crate) name: String,
    /// Known for files only.
    pub(crate) bias: Option<u64>,
    pub(crate) segments: Vec<Segment>,
    pub(crate) bytes: Vec<u8>,
}

/// An executable mapping of an image.
#[derive(Serialize, Deserialize)]
pub(crate) struct Segment {
    pub(crate) start: u64,
    pub(crate) end: u64,
    pub(crate) offset: u64,
}

/// Where execution will resume, and with what SP.
#[derive(Clone, Copy, Serialize, Deserialize)]
pub(crate) struct Caller {
    pub(crate) address: u64,
    /// Unknown for the trampoline of a handler that never returned, and for a call that moved SP.
    pub(crate) sp: Option<u64>,
    pub(crate) interrupted: bool,
    pub(crate) parent: Option<u32>,
}

#[derive(Serialize)]
pub(crate) struct StoredSample {
    /// In DWARF order, then the program counter.
    pub(crate) registers: Vec<u64>,
    /// The stack in use from SP up, then any that a signal took the thread from.
    pub(crate) stacks: Vec<StackCopy>,
    pub(crate) caller: Option<u32>,
}

#[derive(Serialize)]
pub(crate) struct StackCopy {
    /// Lies in the first block.
    pub(crate) start: u64,
    pub(crate) blocks: Vec<u32>,
}

impl Machine {
    /// How many registers a sample has, and which of them is SP.
    pub(crate) fn register_count_and_sp(self) -> (usize, usize) {
        match self {
            Self::X86_64 => (17, 7),
            Self::Aarch64 => (33, 31),
            Self::Arm => (16, 13),
            Self::I686 => (9, 4),
            Self::Riscv64 | Self::Riscv32 => (33, 2),
        }
    }
}

impl Image {
    /// The file's path when it was recorded, `[vdso]` or `//anon`.
    pub fn name(&self) -> &str {
        &self.name
    }

    /// The whole file, or the page.
    pub fn bytes(&self) -> &[u8] {
        &self.bytes
    }

    /// How far the file was moved when it was loaded. `None` if this is not a file.
    pub fn bias(&self) -> Option<LoadBias> {
        self.bias.map(LoadBias::new)
    }

    /// The addresses of each executable mapping, with the offset of its start in the bytes.
    pub fn mappings(&self) -> impl Iterator<Item = (Range<u64>, u64)> {
        self.segments.iter().map(|segment| (segment.start..segment.end, segment.offset))
    }

    pub(crate) fn abi(&self) -> Abi {
        match (self.bias, FileKind::parse(&self.bytes[..])) {
            (Some(_), Ok(FileKind::Pe64)) => Abi::Windows,
            (Some(_), Ok(FileKind::MachO64)) => Abi::Apple,
            _ => Abi::SystemV,
        }
    }

    pub(crate) fn has_code_at(&self, address: u64) -> bool {
        self.mappings().any(|(range, _)| range.contains(&address))
    }
}

impl fmt::Debug for Image {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_struct("Image").field("name", &self.name).finish_non_exhaustive()
    }
}

impl Recording {
    pub(crate) fn new(contents: Contents) -> Self {
        Self { contents, version: Version::unique() }
    }

    /// What the program ran on.
    pub fn architecture(&self) -> Architecture {
        match self.contents.machine {
            Machine::X86_64 => Architecture::X86_64,
            Machine::Aarch64 => Architecture::Aarch64,
            Machine::Arm => Architecture::Arm,
            Machine::I686 => Architecture::I686,
            Machine::Riscv64 => Architecture::Riscv64,
            Machine::Riscv32 => Architecture::Riscv32,
        }
    }

    /// Everything that holds code that ran, in the order in which it was reached.
    pub fn images(&self) -> &[Image] {
        &self.contents.images
    }
}

impl fmt::Debug for Recording {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_struct("Recording")
            .field("architecture", &self.architecture())
            .field("images", &self.images())
            .finish_non_exhaustive()
    }
}
