//! Gets the tables and code of a loaded object into memory that `dlclose` cannot take away.

use std::ffi::OsStr;
use std::fs::{self, File};
use std::os::unix::ffi::OsStrExt;
use std::path::{Path, PathBuf};

use unwind_process::linux::MapsEntry;
use unwind_process::{Loader, Module};

use super::listing::{Object, Segment};
use super::maps;
use crate::memory::checked;

/// A library that was unloaded may be overwritten in place, and a mapping of it would then fault.
/// So those that can be unloaded are copied, up to this size each.
const MAX_COPIED_FILE: u64 = 8 << 20;
const MAX_IMAGE: u64 = 1 << 30;

#[derive(Clone)]
pub(super) struct Source {
    pub(super) module: Module,
    /// The size of the copy on the heap, if the module is not a mapped file.
    pub(super) copied: Option<u64>,
}

pub(super) struct Request<'a> {
    pub(super) object: &'a Object,
    pub(super) regions: &'a [MapsEntry<'a>],
    pub(super) is_executable: bool,
    /// How many bytes may be spent on a copy where a mapping would also do.
    pub(super) copy_budget: u64,
}

impl Request<'_> {
    /// `None` if the object was unloaded before any of it could be read.
    pub(super) fn load(&self) -> Option<Source> {
        // SAFETY: `getauxval` has no preconditions.
        let vdso = unsafe { libc::getauxval(libc::AT_SYSINFO_EHDR) } as usize;
        if vdso != 0 && self.object.range().contains(&(vdso as u64)) {
            return Module::vdso().map(|module| Source { module, copied: None });
        }
        let start = self.object.range().start;
        let region = self.regions.iter().find(|region| region.range().contains(&start));
        let region = region.filter(|region| region.name().as_bytes().starts_with(b"/"));
        let path = self.path(region);
        // Without a build id, only the kernel can say that the file at a path is the loaded one.
        let may_use_path = region.is_none_or(maps::has_file) || self.object.build_id().is_some();
        let by_path = || self.open(&path, region.map_or(0, |region| region.file_offset()));
        may_use_path
            .then(by_path)
            .flatten()
            .or_else(|| self.open_executable(&path))
            .or_else(|| self.copy_from_memory(&path))
    }

    fn path(&self, region: Option<&MapsEntry>) -> PathBuf {
        let name = region.map_or(&self.object.name[..], |region| region.name().as_bytes());
        let name = name.strip_suffix(b" (deleted)").unwrap_or(name);
        match name {
            [] if self.is_executable => std::env::current_exe().unwrap_or_default(),
            _ => OsStr::from_bytes(name).into(),
        }
    }

    fn open(&self, path: &Path, file_offset: u64) -> Option<Source> {
        let size = fs::metadata(path).ok().filter(fs::Metadata::is_file)?.len();
        let copy = (size <= self.copy_budget.min(MAX_COPIED_FILE))
            .then(|| Module::from_bytes(path, fs::read(path).ok()?).ok())
            .flatten();
        self.accept(match copy {
            Some(module) => Source { module, copied: Some(size) },
            None => {
                Source { module: Loader::new().load(path, file_offset, None).ok()?, copied: None }
            }
        })
    }

    /// The kernel keeps a running program's file, symbols and all, after it has been deleted.
    fn open_executable(&self, path: &Path) -> Option<Source> {
        let links = ["/proc/self/exe", "/proc/thread-self/exe"].into_iter();
        let file = links.filter(|_| self.is_executable).find_map(|link| File::open(link).ok())?;
        self.accept(Source { module: Module::from_file(path, &file).ok()?, copied: None })
    }

    fn accept(&self, source: Source) -> Option<Source> {
        let fingerprint = &self.object.fingerprint;
        let is_same_build = match self.object.build_id() {
            Some(id) => source.module.build_id() == Some(id),
            None => {
                let headers = source.module.bytes()?.windows(fingerprint.bytes.len().max(1));
                headers.take(64 << 10).any(|bytes| bytes == fingerprint.bytes)
            }
        };
        is_same_build.then_some(source)
    }

    /// Lays the loaded segments out as in the file. That has the tables but not all the symbols.
    fn copy_from_memory(&self, path: &Path) -> Option<Source> {
        let segments = &self.object.segments;
        let length = |segment: &Segment| segment.range.end - segment.range.start;
        let ends =
            segments.iter().map(|segment| segment.file_offset.saturating_add(length(segment)));
        let size = ends.max().filter(|&size| size <= MAX_IMAGE)?;
        let mut image = vec![0; size as usize];
        for segment in segments {
            let place = &mut image[segment.file_offset as usize..][..length(segment) as usize];
            checked::read(segment.range.start as usize, place);
        }
        let module = Module::from_bytes(path, image).ok()?;
        let source = self.accept(Source { module, copied: Some(size) })?;
        // An unload half-way leaves holes in the copy.
        self.object.fingerprint.is_in_place().then_some(source)
    }
}
