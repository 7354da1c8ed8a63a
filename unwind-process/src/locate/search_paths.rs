//! Where a module's files may be on this machine.

use std::path::{Component, Path, PathBuf};
use std::sync::Arc;

use super::checksum::crc32;
use super::dsym;
use super::store::BuildIdStore;
use crate::error::hex;
use crate::image::{self, IdScheme, Image, Wanted};

const SYSTEM_DEBUG_DIRECTORY: &str = "/usr/lib/debug";

#[derive(Debug, Clone, Default)]
pub(crate) struct SearchPaths {
    pub(crate) sysroot: Option<PathBuf>,
    pub(crate) debug_directories: Vec<PathBuf>,
    pub(crate) build_id_caches: Vec<PathBuf>,
    pub(crate) store: Option<Arc<dyn BuildIdStore>>,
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
        let link = image.debug_link.as_ref();

        let mut candidates = Vec::new();
        if let Some(build_id) = &image.build_id {
            candidates.extend(self.debug_files_by_id(build_id));
        }
        if matches!(image.id_scheme, IdScheme::Uuid) {
            candidates.extend(dsym::candidates(&self.local(path), &self.debug_directories));
        }
        if let (Some(link), Some(parent)) = (link, path.parent()) {
            let beside = self.local(parent);
            candidates.extend([
                beside.join(&link.file_name),
                beside.join(".debug").join(&link.file_name),
            ]);
            candidates.extend(
                self.all_debug_directories().map(|d| below(&d, parent).join(&link.file_name)),
            );
            candidates.extend(self.debug_directories.iter().map(|d| d.join(&link.file_name)));
        }
        candidates.iter().find_map(|candidate| open_debug_file(candidate, image))
    }

    /// The same from the store, which may take long.
    pub(crate) fn stored_debug_file(&self, path: &Path, image: &Image) -> Option<Image> {
        let may_be_stored = matches!(image.id_scheme, IdScheme::Gnu) && !image.has_debug_info;
        let build_id = image.build_id.as_ref().filter(|_| may_be_stored)?;
        open_debug_file(&self.store.as_ref()?.debug_file(build_id, path)?, image)
    }

    /// Where the PDB may be that the binary at `path` names by `pdb_path`, likeliest first.
    pub(crate) fn pdb_files(&self, path: &Path, pdb_path: &str, debug_id: &str) -> Vec<PathBuf> {
        // The path is usually that of a Windows machine.
        let name = pdb_path.rsplit(['\\', '/']).next().unwrap_or_default();
        let binary = self.local(path);
        let mut candidates = vec![binary.with_file_name(name), binary.with_extension("pdb")];
        for directory in &self.debug_directories {
            // The second is the layout of a symbol server's cache.
            candidates
                .extend([directory.join(name), directory.join(name).join(debug_id).join(name)]);
        }
        // Merely looking at a network path would send the user's credentials to its host.
        if !matches!(pdb_path.as_bytes(), [b'\\' | b'/', b'\\' | b'/' | b'?', ..]) {
            candidates.push(pdb_path.into());
        }
        candidates
    }

    /// Where the file may be that debug information names by `link`. `holders` are the files that
    /// the link may have come from, as this machine knows them.
    pub(crate) fn linked_files(&self, link: &Path, holders: &[&Path]) -> Vec<PathBuf> {
        // A relative link starts from where its holder really is, and not from a symbolic link
        // such as those under `.build-id`.
        let real = holders.iter().filter_map(|holder| holder.canonicalize().ok());
        let holders = real.chain(holders.iter().map(|&holder| holder.to_owned()));
        let beside: Vec<_> = holders.filter_map(|file| Some(file.parent()?.to_owned())).collect();

        let mut candidates = Vec::new();
        if link.has_root() {
            candidates.push(self.local(link));
        } else {
            candidates.extend(beside.iter().map(|directory| directory.join(link)));
        }
        if let Ok(rest) = link.strip_prefix(SYSTEM_DEBUG_DIRECTORY) {
            candidates
                .extend(self.debug_directories.iter().map(|directory| below(directory, rest)));
        }
        if let Some(name) = link.file_name() {
            candidates.extend(beside.iter().chain(&self.debug_directories).map(|d| d.join(name)));
        }
        // A device's binaries may have been built on this machine.
        candidates.extend((link.has_root() && self.sysroot.is_some()).then(|| link.to_owned()));
        candidates
    }

    pub(crate) fn debug_files_by_id(&self, build_id: &[u8]) -> Vec<PathBuf> {
        let entries = self.all_debug_directories().filter_map(|d| by_build_id(&d, build_id));
        let files = entries.map(|entry| entry.with_extension("debug"));
        files.chain(self.in_build_id_caches(build_id, "debug")).collect()
    }

    fn all_debug_directories(&self) -> impl Iterator<Item = PathBuf> {
        let system = self.local(Path::new(SYSTEM_DEBUG_DIRECTORY));
        self.debug_directories.iter().cloned().chain([system])
    }
}

/// Opens `candidate`, if it is the whole debug file of `image`.
fn open_debug_file(candidate: &Path, image: &Image) -> Option<Image> {
    let wanted = Wanted { build_id: image.build_id.as_deref(), ..Wanted::default() };
    let (debug, _) = image::open(candidate, &wanted).ok().filter(|(it, _)| !it.is_cut_short)?;
    let matches = match &image.build_id {
        // A link often has the stripped file's own name. That file has the same build id as the
        // debug file, so only the size tells them apart.
        Some(_) => debug.build_id == image.build_id && debug.bytes.len() != image.bytes.len(),
        None => image.debug_link.as_ref()?.checksum == crc32(&debug.bytes),
    };
    matches.then_some(debug)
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
