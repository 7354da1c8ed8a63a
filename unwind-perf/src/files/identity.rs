//! Whether a file on this machine is the one that a recorded process mapped.

use std::fs::{self, Metadata};
use std::path::{Path, PathBuf};
use std::time::SystemTime;

use unwind_process::Loader;

use crate::format::record::Mmap;

/// Where and when a recording was made, as far as that is known.
#[derive(Default)]
pub(crate) struct Origin {
    /// The directory that holds the recording.
    pub(crate) directory: Option<PathBuf>,
    /// When the recording was last written.
    pub(crate) ended: Option<SystemTime>,
    pub(crate) hostname: Option<String>,
}

impl Origin {
    fn is_this_machine(&self) -> bool {
        let ours = fs::read_to_string("/proc/sys/kernel/hostname");
        ours.is_ok_and(|ours| self.hostname.as_deref() == Some(ours.trim_end()))
    }
}

/// What a recording says of the file behind a mapping.
pub(crate) struct MappedFile<'a> {
    pub(crate) mmap: &'a Mmap<'a>,
    pub(crate) path: &'a Path,
    /// The id that perf read from the path after it had stopped recording.
    pub(crate) listed_build_id: Option<&'a [u8]>,
}

impl MappedFile<'_> {
    pub(super) fn build_id(&self) -> Option<&[u8]> {
        self.mmap.build_id.or(self.listed_build_id)
    }

    /// Whether the file has the recorded inode, or `None` if there is nothing to compare.
    ///
    /// Devices are not compared, because the kernel records another than `stat` gives on btrfs and
    /// overlayfs. The latter may also put a layer's number in the upper half of an inode's.
    pub(super) fn has_its_inode(&self, file: &Metadata) -> Option<bool> {
        let recorded = self.mmap.inode?.number as u32;
        Some(Stamp::of(file).is_some_and(|stamp| stamp.inode as u32 == recorded))
    }

    /// Whether perf took the listed id from this machine's file, which the process did not map. It
    /// does so for a container that has ended, and for a file that was replaced during the recording.
    pub(super) fn is_listed_wrongly(&self, origin: &Origin) -> bool {
        self.listed_build_id.is_some()
            && self.is_the_file_that_perf_saw(origin) == Some(false)
            && Loader::new().load(self.path, self.mmap.file_offset, self.listed_build_id).is_ok()
    }

    /// What speaks against a cache's copy that has the listed id. perf lists one id for a path, and
    /// takes it from a container's file if it can.
    pub(super) fn evidence_against_copy(&self, origin: &Origin) -> Option<&'static str> {
        let is_another_file = self.mmap.build_id.is_none()
            && origin.ended.is_some()
            && self.is_the_file_that_perf_saw(origin)?;
        is_another_file
            .then_some("the file at the recorded path has the recorded inode, but another build id")
    }

    /// Whether the process mapped the file that is at its path on this machine. `None` if that is
    /// not the one which was there when the recording ended, and so may be a true copy.
    fn is_the_file_that_perf_saw(&self, origin: &Origin) -> Option<bool> {
        let file = fs::metadata(self.path).ok()?;
        let times = [file.created(), file.modified()].into_iter().flatten();
        let was_there = times.max().zip(origin.ended).is_none_or(|(made, ended)| made <= ended);
        self.has_its_inode(&file).filter(|_| was_there && origin.is_this_machine())
    }

    /// What speaks against the file at `candidate`, if no build id can settle it.
    pub(super) fn evidence_against(
        &self,
        candidate: &Path,
        origin: &Origin,
    ) -> Option<&'static str> {
        let file = fs::metadata(candidate).ok()?;
        if !self.has_its_inode(&file)? {
            return Some("its inode is not the one that was recorded");
        }
        // A file that is removed and built again often gets its old inode back.
        (file.modified().ok()? > origin.ended?).then_some("it was written after the recording")
    }
}

pub(super) fn is_same_file(one: &Metadata, other: &Metadata) -> bool {
    Stamp::of(one) == Stamp::of(other)
}

/// What tells one file from another on a Unix host.
#[derive(PartialEq)]
struct Stamp {
    device: u64,
    inode: u64,
}

impl Stamp {
    #[cfg(unix)]
    fn of(file: &Metadata) -> Option<Self> {
        use std::os::unix::fs::MetadataExt;

        Some(Self { device: file.dev(), inode: file.ino() })
    }

    #[cfg(not(unix))]
    fn of(_: &Metadata) -> Option<Self> {
        None
    }
}
