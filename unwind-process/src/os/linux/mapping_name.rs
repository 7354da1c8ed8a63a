//! What the kernel's name for a mapping says about it.

use std::fmt;
use std::ops::Range;
use std::path::PathBuf;

use super::vdso;

/// Names that look like paths, but that the kernel makes up for memory with no file on any disk.
const ANONYMOUS_PREFIXES: [&[u8]; 6] = [
    b"//",             // perf's `//anon` and `//toolong`
    b"/anon_hugepage", // `MAP_HUGETLB`
    b"/dev/zero",      // `MAP_SHARED | MAP_ANONYMOUS`
    b"/dev/ashmem",    // Android's shared memory
    b"/memfd:",        // `memfd_create`
    b"/SYSV",          // `shmat`
];

/// The kernel's name for a mapping, from `/proc/PID/maps` or from one of perf's records.
///
/// It is a path, a word in brackets such as `[heap]`, or empty. It need not be UTF-8.
///
/// ```
/// use unwind_process::linux::MappingName;
///
/// assert!(MappingName::new(b"/memfd:jit-cache (deleted)").is_anonymous());
/// assert!(!MappingName::new(b"/usr/lib/libc.so.6").is_anonymous());
/// ```
#[derive(Clone, Copy)]
pub struct MappingName<'a>(&'a [u8]);

impl<'a> MappingName<'a> {
    /// Takes the name as the kernel wrote it.
    pub fn new(bytes: &'a [u8]) -> Self {
        Self(bytes)
    }

    /// The name as the kernel wrote it.
    pub fn as_bytes(self) -> &'a [u8] {
        self.0
    }

    /// Whether there is no module to load for this mapping, as for the code of a JIT.
    ///
    /// The vDSO is a module, and so is a file that has been deleted: a copy of either may be found.
    pub fn is_anonymous(self) -> bool {
        let is_made_up = ANONYMOUS_PREFIXES.iter().any(|prefix| self.0.starts_with(prefix));
        is_made_up || !(self.0.starts_with(b"/") || self.0 == vdso::NAME.as_bytes())
    }

    /// Whether a mapping with this name may be Wine's of a PE file's first page. Such a mapping is
    /// worth [noting](crate::AddressSpace::map_header) even if it is not executable. This is only a
    /// cheap test that spares opening most files, and later versions may draw its line elsewhere.
    pub fn may_be_pe_header(self, range: &Range<u64>, file_offset: u64) -> bool {
        /// Windows loads images at multiples of this.
        const GRANULARITY: u64 = 64 << 10;

        !self.is_anonymous()
            && file_offset == 0
            && range.start.is_multiple_of(GRANULARITY)
            && range.end.saturating_sub(range.start) <= GRANULARITY
    }

    /// The name as a path for a [`Loader`](crate::Loader). On a host that is not Unix, bytes that
    /// are not UTF-8 are replaced.
    pub fn to_path(self) -> PathBuf {
        #[cfg(unix)]
        return <std::ffi::OsStr as std::os::unix::ffi::OsStrExt>::from_bytes(self.0).into();
        #[cfg(not(unix))]
        String::from_utf8_lossy(self.0).into_owned().into()
    }
}

impl fmt::Debug for MappingName<'_> {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "\"{}\"", self.0.escape_ascii())
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn only_files_and_the_vdso_are_not_anonymous() {
        let is_anonymous = |name: &str| MappingName::new(name.as_bytes()).is_anonymous();
        for name in ["", "[heap]", "[anon:v8]", "//anon", "/dev/zero (deleted)", "/SYSV00000000"] {
            assert!(is_anonymous(name), "{name}");
        }
        for name in ["[vdso]", "/bin/sh", "/tmp/a.so (deleted)", "/dev/shm/a.so"] {
            assert!(!is_anonymous(name), "{name}");
        }
    }
}
