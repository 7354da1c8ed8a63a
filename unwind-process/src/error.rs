//! Why a file cannot be used as a module.

use std::error::Error;
use std::fmt::{self, Write};
use std::io;
use std::path::{Path, PathBuf};

/// Why a file cannot be used as a module. The message names the file.
#[derive(Debug)]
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

impl fmt::Display for LoadError {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "{}: {}", self.path.display(), self.kind)
    }
}

impl Error for LoadError {}

/// What is wrong with a file.
#[derive(Debug)]
#[non_exhaustive]
pub enum LoadErrorKind {
    /// It is missing or cannot be read.
    Io(io::Error),
    /// It is of no known format, or is an ELF file whose headers are damaged or big-endian.
    BadElf(&'static str),
    /// It is another build than the one that was mapped.
    #[non_exhaustive]
    BuildIdMismatch {
        /// The build id that was asked for.
        expected: Vec<u8>,
        /// The file's build id, empty if it has none.
        found: Vec<u8>,
    },
    /// It was built for another architecture than the address space's.
    #[non_exhaustive]
    WrongArchitecture {
        /// ELF's `e_machine`, PE's `Machine`, or the low half of Mach-O's `cputype`.
        machine: u16,
    },
    /// No executable segment lies in the part of it that was mapped.
    #[non_exhaustive]
    NoCodeAtOffset {
        /// The mapping's file offset.
        offset: u64,
    },
    /// It starts as a Windows file does, but its headers are damaged.
    BadPe(&'static str),
    /// It starts as a Mach-O or a fat file does, but its headers are damaged or unsupported.
    BadMachO(&'static str),
    /// It is a dyld shared cache that cannot be read, or may lie in one.
    BadSharedCache(String),
}

impl fmt::Display for LoadErrorKind {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self {
            Self::Io(error) => write!(f, "{error}"),
            Self::BadElf(why) => write!(f, "not a usable ELF file: {why}"),
            Self::BuildIdMismatch { expected, found } => {
                let found = if found.is_empty() { "missing".to_owned() } else { hex(found) };
                write!(f, "its build id is {found}, but the one that ran was {}", hex(expected))
            }
            Self::WrongArchitecture { machine } => write!(
                f,
                "built for another architecture (machine number {machine}) than the process"
            ),
            Self::NoCodeAtOffset { offset } => write!(
                f,
                "has no code at offset {offset:#x}, where it was mapped; it may have been rebuilt"
            ),
            Self::BadPe(why) => write!(f, "not a usable PE file: {why}"),
            Self::BadMachO(why) => write!(f, "not a usable Mach-O file: {why}"),
            Self::BadSharedCache(why) => write!(f, "the dyld shared cache is not usable: {why}"),
        }
    }
}

impl Error for LoadErrorKind {
    fn source(&self) -> Option<&(dyn Error + 'static)> {
        if let Self::Io(error) = self { Some(error) } else { None }
    }
}

impl From<io::Error> for LoadErrorKind {
    fn from(error: io::Error) -> Self {
        Self::Io(error)
    }
}

pub(crate) fn hex(bytes: &[u8]) -> String {
    bytes.iter().fold(String::new(), |mut text, byte| {
        let _ = write!(text, "{byte:02x}");
        text
    })
}
