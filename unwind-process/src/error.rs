//! Why a file cannot be used as a module.

use std::fmt::Write;
use std::io;
use std::path::{Path, PathBuf};

/// Why a file cannot be used as a module. The message names the file.
#[derive(Debug, thiserror::Error)]
#[error("{}: {kind}", path.display())]
pub struct LoadError {
    path: PathBuf,
    kind: LoadErrorKind,
}

impl LoadError {
    pub(crate) fn new(path: &Path, kind: LoadErrorKind) -> Self {
        Self { path: path.to_owned(), kind }
    }

    /// The file in question.
    pub fn path(&self) -> &Path {
        &self.path
    }

    /// What is wrong with it.
    pub fn kind(&self) -> &LoadErrorKind {
        &self.kind
    }
}

/// What is wrong with a file.
#[derive(Debug, thiserror::Error)]
#[non_exhaustive]
pub enum LoadErrorKind {
    /// It is missing or cannot be read.
    #[error("{0}")]
    Io(#[from] io::Error),
    /// It is of no known format, or is an ELF file whose headers are damaged or big-endian.
    #[error("not a usable ELF file: {0}")]
    BadElf(&'static str),
    /// It is another build than the one that was mapped.
    #[error(
        "its build id is {}, but the one that ran was {}",
        if found.is_empty() { "missing".to_owned() } else { hex(found) },
        hex(expected)
    )]
    #[non_exhaustive]
    BuildIdMismatch {
        /// The build id that was asked for.
        expected: Vec<u8>,
        /// The file's build id, empty if it has none.
        found: Vec<u8>,
    },
    /// It was built for another architecture than the address space's.
    #[error("built for another architecture (machine number {machine}) than the process")]
    #[non_exhaustive]
    WrongArchitecture {
        /// ELF's `e_machine`, PE's `Machine`, or the low half of Mach-O's `cputype`.
        machine: u16,
    },
    /// No executable segment lies in the part of it that was mapped.
    #[error("has no code at offset {offset:#x}, where it was mapped; it may have been rebuilt")]
    #[non_exhaustive]
    NoCodeAtOffset {
        /// The mapping's file offset.
        offset: u64,
    },
    /// It starts as a Windows file does, but its headers are damaged.
    #[error("not a usable PE file: {0}")]
    BadPe(&'static str),
    /// It starts as a Mach-O or a fat file does, but its headers are damaged or unsupported.
    #[error("not a usable Mach-O file: {0}")]
    BadMachO(&'static str),
    /// It is a dyld shared cache that cannot be read, or may lie in one.
    #[error("the dyld shared cache is not usable: {0}")]
    BadSharedCache(String),
}

pub(crate) fn hex(bytes: &[u8]) -> String {
    bytes.iter().fold(String::new(), |mut text, byte| {
        let _ = write!(text, "{byte:02x}");
        text
    })
}
