//! The size of a page of memory.

/// The start of the page that holds `address`.
pub(crate) fn page_start(address: usize) -> usize {
    address & !(page_size() - 1)
}

#[cfg(unix)]
pub(crate) fn page_size() -> usize {
    // SAFETY: `sysconf` has no preconditions.
    usize::try_from(unsafe { libc::sysconf(libc::_SC_PAGESIZE) }).unwrap_or(4096)
}

#[cfg(windows)]
pub(crate) fn page_size() -> usize {
    use windows_sys::Win32::System::SystemInformation::{GetSystemInfo, SYSTEM_INFO};

    let mut system = SYSTEM_INFO::default();
    // SAFETY: `system` is valid for the write.
    unsafe { GetSystemInfo(&mut system) };
    system.dwPageSize as usize
}

#[cfg(not(any(unix, windows)))]
pub(crate) fn page_size() -> usize {
    4096
}
