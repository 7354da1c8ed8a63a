//! The list of file formats.

use std::path::Path;

use bytes::Bytes;

use super::{Image, elf, file};
use crate::error::LoadErrorKind;

struct FileFormat {
    /// The bytes with which every file of the format starts.
    magic: &'static [u8],
    parse: fn(Bytes) -> Result<Image, LoadErrorKind>,
}

const FORMATS: &[FileFormat] = &[FileFormat { magic: elf::MAGIC, parse: elf::parse }];

/// Reads the headers of the executable or library that starts at the first of `bytes`.
pub(crate) fn parse(bytes: Bytes) -> Result<Image, LoadErrorKind> {
    match format_of(&bytes) {
        Some(format) => (format.parse)(bytes),
        None => Err(LoadErrorKind::BadElf("it does not start with the ELF magic number")),
    }
}

pub(crate) fn open(path: &Path) -> Result<Image, LoadErrorKind> {
    Ok(Image { location: Some(path.to_owned()), ..parse(file::open(path)?)? })
}

pub(super) fn starts_with_magic(bytes: &[u8]) -> bool {
    format_of(bytes).is_some()
}

fn format_of(bytes: &[u8]) -> Option<&'static FileFormat> {
    FORMATS.iter().find(|format| bytes.starts_with(format.magic))
}
