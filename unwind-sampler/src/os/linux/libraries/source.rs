//! Gets the tables and code of a loaded object into memory that `dlclose` cannot take away.

use std::ffi::OsStr;
use std::fs::{self, File};
use std::os::unix::ffi::OsStrExt;
use std::path::{Path, PathBuf};

use object::read::elf::Dyn as _;
use object::{LittleEndian as LE, elf, pod};
use unwind_process::linux::MapsEntry;
use unwind_process::{Loader, Module};

use super::elf::{DynamicEntry, Evidence, FileHeader, Segment};
use super::link_map::{self, auxiliary_value};
use super::listing::Object;
use super::maps;
use crate::os::memory;
use crate::world::Source;

/// A library that was unloaded may be overwritten in place, and a mapping of it would then fault.
/// So those that can be unloaded are copied, up to this size each.
const MAX_COPIED_FILE: u64 = 8 << 20;
const MAX_IMAGE: u64 = 1 << 30;

pub(super) struct Request<'a> {
    pub(super) object: &'a Object,
    pub(super) regions: &'a [MapsEntry<'a>],
    /// How many bytes may be spent on a copy where a mapping would also do.
    pub(super) copy_budget: u64,
}

impl Request<'_> {
    /// `None` if the object was unloaded before any of it could be read.
    pub(super) fn load(&self) -> Option<Source> {
        if self.object.holds(auxiliary_value(libc::AT_SYSINFO_EHDR)) {
            return Module::vdso().map(|module| Source { module, copied_bytes: None });
        }
        let region = maps::region_at(self.regions, self.object.id.start);
        let region = region.filter(|region| region.name().as_bytes().starts_with(b"/"));
        let path = self.path(region);
        // Without a build id, only the kernel can say that the file at a path is the loaded one.
        let may_use_path =
            region.is_none_or(maps::has_file) || self.object.evidence == Evidence::BuildId;
        let by_path = || self.open(&path, region.map_or(0, |region| region.file_offset()));
        may_use_path
            .then(by_path)
            .flatten()
            .or_else(|| self.open_executable(&path))
            .or_else(|| self.copy_from_memory(&path))
    }

    fn path(&self, region: Option<&MapsEntry>) -> PathBuf {
        let name = match (region, &self.object.loader_entry) {
            (Some(region), _) => region.name().as_bytes().to_vec(),
            (None, entry) => entry.as_ref().map(link_map::Entry::name).unwrap_or_default(),
        };
        match name.strip_suffix(b" (deleted)").unwrap_or(&name) {
            [] if self.is_program() => std::env::current_exe().unwrap_or_default(),
            name => OsStr::from_bytes(name).into(),
        }
    }

    fn is_program(&self) -> bool {
        self.object.holds(link_map::program_start())
    }

    fn open(&self, path: &Path, file_offset: u64) -> Option<Source> {
        let size = fs::metadata(path).ok().filter(fs::Metadata::is_file)?.len();
        let copy = (size <= self.copy_budget.min(MAX_COPIED_FILE))
            .then(|| Module::from_bytes(path, fs::read(path).ok()?).ok())
            .flatten();
        self.accept(match copy {
            Some(module) => Source { module, copied_bytes: Some(size) },
            None => Source {
                module: Loader::new().load(path, file_offset, None).ok()?,
                copied_bytes: None,
            },
        })
    }

    /// The kernel keeps a running program's file, symbols and all, after it has been deleted.
    fn open_executable(&self, path: &Path) -> Option<Source> {
        let links = ["/proc/self/exe", "/proc/thread-self/exe"].into_iter();
        let file = links.filter(|_| self.is_program()).find_map(|link| File::open(link).ok())?;
        self.accept(Source { module: Module::from_file(path, &file).ok()?, copied_bytes: None })
    }

    fn accept(&self, source: Source) -> Option<Source> {
        let bytes = match self.object.evidence {
            Evidence::BuildId => source.module.build_id(),
            Evidence::Headers(offset) => source.module.bytes()?.get(offset..),
        };
        let is_same_build = self.object.id.fingerprint.matches(bytes?);
        is_same_build.then_some(source)
    }

    /// Lays the loaded segments out as in the file. That has the tables and the exported symbols.
    fn copy_from_memory(&self, path: &Path) -> Option<Source> {
        let segments = &self.object.segments;
        let length = |segment: &Segment| segment.range.end - segment.range.start;
        let ends =
            segments.iter().map(|segment| segment.file_offset.saturating_add(length(segment)));
        let size = ends.max().filter(|&size| size <= MAX_IMAGE)?;
        let mut image = vec![0; size as usize];
        for segment in segments {
            let place = &mut image[segment.file_offset as usize..][..length(segment) as usize];
            memory::read(segment.range.start as usize, place);
        }
        drop_section_headers(&mut image);
        self.undo_relocations(&mut image);
        let module = Module::from_bytes(path, image).ok()?;
        let source = self.accept(Source { module, copied_bytes: Some(size) })?;
        // An unload half-way leaves holes in the copy.
        self.object.id.fingerprint.is_in_place().then_some(source)
    }

    /// glibc adds the load bias to the dynamic section's pointers to the symbols.
    #[allow(clippy::useless_conversion, reason = "the fields are narrower on 32-bit targets")]
    fn undo_relocations(&self, image: &mut [u8]) -> Option<()> {
        let Segment { range, file_offset, .. } = self.object.dynamic.as_ref()?;
        let bytes = image
            .get_mut(*file_offset as usize..)?
            .get_mut(..(range.end - range.start) as usize)?;
        for entry in pod::slice_from_all_bytes_mut::<DynamicEntry>(bytes).ok()? {
            let (tag, value) = (entry.d_tag(LE), u64::from(entry.d_val(LE)));
            let is_pointer =
                [elf::DT_HASH, elf::DT_GNU_HASH, elf::DT_SYMTAB, elf::DT_STRTAB].contains(&tag);
            if is_pointer && self.object.id.range().contains(&value) {
                entry.d_val.set(LE, value.wrapping_sub(self.object.id.bias) as _);
            }
        }
        Some(())
    }
}

/// Section headers are not loaded, so a header that speaks of them would pass for a damaged file's.
fn drop_section_headers(image: &mut [u8]) {
    if let Ok((header, _)) = pod::from_bytes_mut::<FileHeader>(image) {
        (header.e_shoff, header.e_shnum, header.e_shstrndx) = Default::default();
    }
}
