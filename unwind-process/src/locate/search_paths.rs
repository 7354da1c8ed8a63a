//! Where a module's files may be on this machine.

use std::path::{Component, Path, PathBuf};

use crate::error::hex;
use crate::image::elf::headers::Elf;
use crate::image::file;

const SYSTEM_DEBUG_DIRECTORY: &str = "/usr/lib/debug";

#[derive(Debug, Clone, Default)]
pub(crate) struct SearchPaths {
    pub(crate) sysroot: Option<PathBuf>,
    pub(crate) debug_directories: Vec<PathBuf>,
    pub(crate) build_id_caches: Vec<PathBuf>,
}

impl SearchPaths {
    /// Where the process's `path` is here.
    pub(crate) fn local(&self, path: &Path) -> PathBuf {
        match &self.sysroot {
            Some(sysroot) => below(sysroot, path),
            None => path.to_owned(),
        }
    }

    /// The copies that perf may keep of a file. `name` is `elf`, `vdso` or `debug`.
    pub(crate) fn cached(&self, build_id: &[u8], name: &str) -> Vec<PathBuf> {
        let entries = self.build_id_caches.iter().filter_map(|cache| by_build_id(cache, build_id));
        // Old versions of perf link to the file itself, and not to a directory.
        entries.flat_map(|entry| [entry.join(name), entry]).collect()
    }

    /// The separate debug file of `elf`, which the process knows as `path`.
    pub(crate) fn debug_file(&self, path: &Path, elf: &Elf) -> Option<Elf> {
        let system = self.local(Path::new(SYSTEM_DEBUG_DIRECTORY));
        let directories = || self.debug_directories.iter().chain([&system]);
        let link = elf.debug_link.as_deref().and_then(DebugLink::parse);

        let mut candidates = Vec::new();
        if let Some(build_id) = &elf.build_id {
            let entries = directories().filter_map(|directory| by_build_id(directory, build_id));
            candidates.extend(entries.map(|entry| entry.with_extension("debug")));
            candidates.extend(self.cached(build_id, "debug"));
        }
        if let (Some(link), Some(parent)) = (&link, path.parent()) {
            let beside = self.local(parent);
            candidates.extend([beside.join(link.name), beside.join(".debug").join(link.name)]);
            candidates.extend(directories().map(|d| below(d, parent).join(link.name)));
            candidates.extend(self.debug_directories.iter().map(|d| d.join(link.name)));
        }
        candidates.iter().find_map(|candidate| {
            let debug = Elf::parse(file::open(candidate).ok()?).ok()?;
            let matches = match &elf.build_id {
                // A link may well have the name of the stripped file itself.
                Some(_) => debug.build_id == elf.build_id && debug.bytes.len() != elf.bytes.len(),
                None => link.as_ref()?.checksum == crc32fast::hash(&debug.bytes),
            };
            matches.then_some(debug)
        })
    }
}

/// The contents of `.gnu_debuglink`.
struct DebugLink<'a> {
    name: &'a str,
    checksum: u32,
}

impl<'a> DebugLink<'a> {
    fn parse(section: &'a [u8]) -> Option<Self> {
        let length = section.iter().position(|&byte| byte == 0)?;
        let name = str::from_utf8(&section[..length]).ok()?;
        let checksum = section.get((length + 1).next_multiple_of(4)..)?.first_chunk()?;
        Some(Self {
            name: Path::new(name).file_name()?.to_str()?,
            checksum: u32::from_le_bytes(*checksum),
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
