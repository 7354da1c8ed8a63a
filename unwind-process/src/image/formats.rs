//! The list of file formats.

use bytes::Bytes;

use super::{Image, elf};
use crate::error::LoadErrorKind;

type Parser = fn(Bytes) -> Result<Image, LoadErrorKind>;

struct FileFormat {
    /// The bytes with which every file of the format starts.
    magic: &'static [u8],
    parse: Parser,
    /// The same for an image as it lies in memory.
    parse_loaded: Parser,
}

macro_rules! file_format {
    ($($folder:ident)::+) => {
        FileFormat {
            magic: $($folder)::+::MAGIC,
            parse: $($folder)::+::parse,
            parse_loaded: $($folder)::+::parse_loaded,
        }
    };
}

const FORMATS: &[FileFormat] = &[
    file_format!(elf),
    #[cfg(feature = "pe")]
    file_format!(super::pe),
    #[cfg(feature = "macho")]
    file_format!(super::macho),
];

/// Reads the headers of the executable or library that starts at the first of `bytes`.
pub(super) fn parse(bytes: Bytes) -> Result<Image, LoadErrorKind> {
    (format_of(&bytes)?.parse)(bytes)
}

/// The same for bytes that lie as a loader has put them.
pub(crate) fn parse_loaded(bytes: Bytes) -> Result<Image, LoadErrorKind> {
    (format_of(&bytes)?.parse_loaded)(bytes)
}

pub(super) fn starts_with_magic(bytes: &[u8]) -> bool {
    format_of(bytes).is_ok()
}

fn format_of(bytes: &[u8]) -> Result<&'static FileFormat, LoadErrorKind> {
    let known = FORMATS.iter().find(|format| bytes.starts_with(format.magic));
    known.ok_or(match bytes {
        [b'M', b'Z', ..] => LoadErrorKind::BadPe("the feature `pe` is off"),
        [0xcf, 0xfa, 0xed, 0xfe, ..] => LoadErrorKind::BadMachO("the feature `macho` is off"),
        [0xce, 0xfa, 0xed, 0xfe, ..] => LoadErrorKind::BadMachO("32-bit files are not supported"),
        _ => LoadErrorKind::BadElf(
            "it does not start with the ELF magic number, nor with that of PE or Mach-O",
        ),
    })
}
