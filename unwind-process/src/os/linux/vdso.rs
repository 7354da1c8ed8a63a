//! The vDSO, a library that the kernel maps from no file.

use bytes::Bytes;

pub(crate) const NAME: &str = "[vdso]";

/// A copy of this process's vDSO.
#[cfg(any(target_os = "linux", target_os = "android"))]
#[allow(unsafe_code)]
pub(crate) fn image() -> Option<Bytes> {
    use object::read::elf::{FileHeader, ProgramHeader};
    use object::{NativeEndian as NE, elf};

    #[cfg(target_pointer_width = "64")]
    type Header = elf::FileHeader64<NE>;
    #[cfg(not(target_pointer_width = "64"))]
    type Header = elf::FileHeader32<NE>;
    const SMALLEST_PAGE: usize = 4096;

    // SAFETY: `getauxval` has no preconditions.
    let start = unsafe { libc::getauxval(libc::AT_SYSINFO_EHDR) } as *const u8;
    if start.is_null() {
        return None;
    }
    // SAFETY: the kernel maps the vDSO read-only, in whole pages, for the life of the process.
    let first_page = unsafe { std::slice::from_raw_parts(start, SMALLEST_PAGE) };
    let header = Header::parse(first_page).ok()?;
    let sections = u64::from(header.e_shnum(NE)) * u64::from(header.e_shentsize(NE));
    let segments = header.program_headers(NE, first_page).ok()?.iter().map(|p| p.file_range(NE));
    let section_headers = (Into::<u64>::into(header.e_shoff(NE)), sections);
    let size = segments.chain([section_headers]).map(|(offset, size)| offset + size).max()?;
    // SAFETY: as above. The kernel maps the whole file, which its own headers describe.
    let image = unsafe { std::slice::from_raw_parts(start, usize::try_from(size).ok()?) };
    Some(Bytes::copy_from_slice(image))
}

#[cfg(not(any(target_os = "linux", target_os = "android")))]
pub(crate) fn image() -> Option<Bytes> {
    None
}
