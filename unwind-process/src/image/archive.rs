//! Libraries that are mapped straight out of a ZIP archive, as Android does with an APK.

use bytes::Bytes;

use super::Image;
use super::formats::{parse, starts_with_magic};
use crate::error::LoadErrorKind;

const ZIP_MAGIC: &[u8] = b"PK";
/// An archive holds its libraries at multiples of this, so that they can be mapped.
const ALIGNMENT: usize = 4096;

/// The image that holds the byte at `offset` of a mapped file, and where in the file it starts.
///
/// In an archive, that is the nearest library at or below `offset` that reaches so far.
pub(crate) fn parse_mapped(file: Bytes, offset: u64) -> Result<(Image, u64), LoadErrorKind> {
    if !file.starts_with(ZIP_MAGIC) {
        return Ok((parse(file)?, 0));
    }
    let last = usize::try_from(offset).ok().filter(|&offset| offset < file.len());
    let pages = (0..=last.unwrap_or(0) / ALIGNMENT).rev();
    pages
        .map(|page| page * ALIGNMENT)
        .filter(|&start| starts_with_magic(&file[start..]))
        .filter_map(|start| Some((parse(file.slice(start..)).ok()?, start as u64)))
        .find(|(image, start)| image.segments.iter().any(|s| offset - start < s.file_end()))
        .ok_or(LoadErrorKind::BadElf("the archive has no uncompressed library at that offset"))
}
