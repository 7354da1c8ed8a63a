//! The build ids that perf lists once it has stopped recording.

use std::collections::HashMap;

use super::record::{Mmap, Record};

/// The kernel's name in mappings. perf lists its id under this too, unless it found a `vmlinux`.
pub(crate) const KERNEL: &str = "[kernel.kallsyms]";

#[derive(Default)]
pub(crate) struct BuildIds {
    by_path: HashMap<Vec<u8>, Vec<u8>>,
    /// The path under which the kernel itself is listed.
    kernel_path: Option<Vec<u8>>,
}

impl BuildIds {
    /// Notes a BUILD_ID record. An id of all zeroes means none.
    pub(crate) fn add(&mut self, record: &Record) {
        let Some((path, id)) = record.build_id() else { return };
        if id.iter().all(|&byte| byte == 0) {
            return;
        }
        if path == KERNEL.as_bytes() || (record.is_kernel() && is_kernel_image(path)) {
            self.kernel_path = Some(path.to_vec());
        }
        self.by_path.insert(path.to_vec(), id.to_vec());
    }

    pub(crate) fn of_mapping(&self, mmap: &Mmap<'_>, is_kernel_wide: bool) -> Option<&[u8]> {
        let is_guest = mmap.is_narrow_vdso() && is_kernel_wide;
        self.of(if is_guest { b"[vdso32]" } else { mmap.path })
    }

    fn of(&self, path: &[u8]) -> Option<&[u8]> {
        self.by_path.get(path).map(Vec::as_slice)
    }

    /// The kernel's path and id.
    pub(crate) fn of_kernel(&self) -> Option<(&[u8], &[u8])> {
        let path = self.kernel_path.as_deref()?;
        Some((path, self.of(path)?))
    }
}

/// The rest of the kernel's code is modules, such as `[ext4]` or `ext4.ko.xz`, and BPF programs.
fn is_kernel_image(path: &[u8]) -> bool {
    let name = path.rsplit(|&byte| byte == b'/').next().unwrap_or(path);
    let is_module = name.split(|&byte| byte == b'.').skip(1).any(|extension| extension == b"ko");
    !is_module && !name.starts_with(b"[") && !name.starts_with(b"bpf_")
}
