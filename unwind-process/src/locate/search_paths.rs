//! Where a module's files may be on this machine.

use std::path::{Component, Path, PathBuf};

use crate::error::hex;
use crate::image::{self, Image, file};

const SYSTEM_DEBUG_DIRECTORY: &str = "/usr/lib/debug";

#[derive(Debug, Clone, Default)]
pub(crate) struct SearchPaths {
    pub(crate) sysroot: Option<PathBuf>,
    pub(crate) debug_directories: Vec<PathBuf>,
    pub(crate) build_id_caches: Vec<PathBuf>,
}

impl SearchPaths {
    /// Where the file that the process knew as `path` is on this machine.
    pub(crate) fn local(&self, path: &Path) -> PathBuf {
        match &self.sysroot {
            Some(sysroot) => below(sysroot, path),
            None => path.to_owned(),
        }
    }

    /// The copies that perf may keep of a file. `name` is `elf`, `vdso` or `debug`.
    pub(crate) fn in_build_id_caches(&self, build_id: &[u8], name: &str) -> Vec<PathBuf> {
        let entries = self.build_id_caches.iter().filter_map(|cache| by_build_id(cache, build_id));
        // Old versions of perf link to the file itself, and not to a directory.
        entries.flat_map(|entry| [entry.join(name), entry]).collect()
    }

    /// The separate debug file of `image`, which the process knows as `path`.
    pub(crate) fn debug_file(&self, path: &Path, image: &Image) -> Option<Image> {
        let system = self.local(Path::new(SYSTEM_DEBUG_DIRECTORY));
        let directories = || self.debug_directories.iter().chain([&system]);
        let link = image.debug_link.as_ref();

        let mut candidates = Vec::new();
        if let Some(build_id) = &image.build_id {
            let entries = directories().filter_map(|directory| by_build_id(directory, build_id));
            candidates.extend(entries.map(|entry| entry.with_extension("debug")));
            candidates.extend(self.in_build_id_caches(build_id, "debug"));
        }
        if let (Some(link), Some(parent)) = (link, path.parent()) {
            let beside = self.local(parent);
            candidates.extend([
                beside.join(&link.file_name),
                beside.join(".debug").join(&link.file_name),
            ]);
            candidates.extend(directories().map(|d| below(d, parent).join(&link.file_name)));
            candidates.extend(self.debug_directories.iter().map(|d| d.join(&link.file_name)));
        }
        candidates.iter().find_map(|candidate| {
            let debug = image::parse(file::open(candidate).ok()?).ok()?;
            let matches = match &image.build_id {
                // A link often has the stripped file's own name. That file has the same build id
                // as the debug file, so only the size tells them apart.
                Some(_) => {
                    debug.build_id == image.build_id && debug.bytes.len() != image.bytes.len()
                }
                None => link?.checksum == crc32fast::hash(&debug.bytes),
            };
            matches.then_some(debug)
        })
    }
}

fn by_build_id(directory: &Path, build_id: &[u8]) -> Option<PathBuf> {
    let (first, rest) = build_id.split_first()?;
    Some(directory.join(".build-id").join(hex(&[*first])).join(hex(rest)))
}

/// `path` as seen with `root` for the root directory, where `..` leads no higher.
fn below(root: &Path, path: &Path) -> PathBuf {
    let mut relative = PathBuf::new();
    for component in path.components() {
        match component {
            Component::Normal(name) => relative.push(name),
            Component::ParentDir => _ = relative.pop(),
            _ => {}
        }
    }
    root.join(relative)
}
