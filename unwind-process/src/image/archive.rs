//! Files that hold several images: Apple's fat files, and the ZIP archives out of which Android
//! maps libraries.

use std::path::Path;

use bytes::Bytes;

use super::formats::{self, starts_with_magic};
use super::wanted::Wanted;
use super::{Image, file};
use crate::error::LoadErrorKind;

const ZIP_MAGIC: &[u8] = b"PK";
/// An archive holds its libraries at multiples of this, so that they can be mapped.
const ALIGNMENT: usize = 4096;

/// The image in a file, and where in the file it starts.
pub(crate) fn parse(file: Bytes, wanted: &Wanted<'_>) -> Result<(Image, u64), LoadErrorKind> {
    #[cfg(feature = "macho")]
    if super::macho::fat::is_fat(&file) {
        return super::macho::fat::parse_slice(&file, wanted);
    }
    if file.starts_with(ZIP_MAGIC) {
        return parse_in_zip(&file, wanted.file_offset);
    }
    Ok((formats::parse(file)?, 0))
}

pub(crate) fn open(path: &Path, wanted: &Wanted<'_>) -> Result<(Image, u64), LoadErrorKind> {
    let (image, start) = parse(file::open(path)?, wanted)?;
    Ok((Image { location: Some(path.to_owned()), ..image }, start))
}

/// The nearest library at or below `offset` that reaches so far.
fn parse_in_zip(file: &Bytes, offset: u64) -> Result<(Image, u64), LoadErrorKind> {
    let last = usize::try_from(offset).ok().filter(|&offset| offset < file.len());
    let pages = (0..=last.unwrap_or(0) / ALIGNMENT).rev();
    pages
        .map(|page| page * ALIGNMENT)
        .filter(|&start| starts_with_magic(&file[start..]))
        .filter_map(|start| Some((formats::parse(file.slice(start..)).ok()?, start as u64)))
        .find(|(image, start)| image.segments.iter().any(|s| offset - start < s.file_end()))
        .ok_or(LoadErrorKind::BadElf("the archive has no uncompressed library at that offset"))
}
