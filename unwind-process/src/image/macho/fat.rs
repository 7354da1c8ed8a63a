//! Fat files, which hold one Mach-O image for each of several architectures.

use bytes::Bytes;
use object::macho::{self, FatArch32, FatArch64};
use object::read::macho::{FatArch, MachOFatFile};
use unwind_core::Architecture;

use super::headers::{architecture, parse};
use crate::error::LoadErrorKind;
use crate::image::Image;
use crate::image::file::slice_up_to;
use crate::image::wanted::Wanted;

const MAGIC_32: &[u8] = &macho::FAT_MAGIC.to_be_bytes();
const MAGIC_64: &[u8] = &macho::FAT_MAGIC_64.to_be_bytes();
/// Java's class files have the same magic number, and then a version of 45 or more.
const MAX_SLICES: usize = 44;

/// The architecture that this program itself runs on, which breaks a tie.
const HOST: Architecture =
    if cfg!(target_arch = "aarch64") { Architecture::Aarch64 } else { Architecture::X86_64 };

pub(crate) fn is_fat(file: &[u8]) -> bool {
    file.starts_with(MAGIC_32) || file.starts_with(MAGIC_64)
}

/// The image that fits best, and where in the file it starts.
pub(crate) fn parse_slice(
    file: &Bytes,
    wanted: &Wanted<'_>,
) -> Result<(Image, u64), LoadErrorKind> {
    if file.starts_with(MAGIC_32) {
        choose::<FatArch32>(file, wanted)
    } else {
        choose::<FatArch64>(file, wanted)
    }
}

fn choose<Fat: FatArch>(file: &Bytes, wanted: &Wanted<'_>) -> Result<(Image, u64), LoadErrorKind> {
    let header = MachOFatFile::<Fat>::parse(&file[..]).ok();
    let slices = (header.map(|header| header.arches()))
        .filter(|slices| slices.len() <= MAX_SLICES)
        .ok_or(LoadErrorKind::BadMachO("its fat header is damaged"))?;
    let load = |slice: &Fat| {
        let (offset, size) = slice.file_range();
        let bytes = slice_up_to(file, offset, size);
        Ok((parse(bytes.ok_or(LoadErrorKind::BadMachO("it is cut short"))?)?, offset))
    };
    let rank = |slice: &&Fat| {
        let (found, (offset, size)) = (architecture(slice.cputype()), slice.file_range());
        let has_id = |id| load(slice).is_ok_and(|(image, _)| image.has_build_id(id));
        (
            wanted.build_id.is_some_and(has_id),
            wanted.file_offset.checked_sub(offset).is_some_and(|within| within < size),
            found == wanted.architecture,
            found == Some(HOST),
            // arm64 goes before arm64e, and x86_64 before x86_64h.
            std::cmp::Reverse(slice.cpusubtype().id().0),
        )
    };
    let supported = slices.iter().filter(|slice| architecture(slice.cputype()).is_some());
    load(
        supported
            .max_by_key(rank)
            .ok_or(LoadErrorKind::BadMachO("it has no x86-64 or arm64 image"))?,
    )
}
