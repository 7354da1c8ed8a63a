//! Finds every ELF file that is loaded, by the loader's list and by the kernel's.

use std::ops::Range;

use object::elf;
use unwind_process::linux::MapsEntry;

use super::elf::{Evidence, HeaderBuffer, LoadedElf, Segment};
use super::link_map::{self, auxiliary_value};
use super::maps;
use crate::world::{LibraryId, overlap};

/// The program, a library or the vDSO.
pub(super) struct Object {
    pub(super) id: LibraryId,
    pub(super) evidence: Evidence,
    pub(super) segments: Vec<Segment>,
    pub(super) dynamic: Option<Segment>,
    pub(super) thread_local_bytes: usize,
    pub(super) loader_entry: Option<link_map::Entry>,
    pub(super) is_unloadable: bool,
}

impl Object {
    fn read(start: usize, regions: &[MapsEntry]) -> Option<Self> {
        let mut buffer = [0; size_of::<HeaderBuffer>()];
        let locate = |offset| maps::address_of_offset(regions, start as u64, offset);
        let loaded = LoadedElf::read(start, locate, &mut buffer)?;
        Some(Self {
            id: loaded.id(),
            evidence: loaded.evidence,
            segments: loaded.segments(elf::PT_LOAD).collect(),
            dynamic: loaded.segments(elf::PT_DYNAMIC).next(),
            thread_local_bytes: loaded.thread_local_bytes(),
            loader_entry: None,
            is_unloadable: true,
        })
    }

    pub(super) fn holds(&self, address: usize) -> bool {
        address != 0 && self.id.range().contains(&(address as u64))
    }

    pub(super) fn has_code_in(&self, range: &Range<u64>) -> bool {
        self.segments.iter().any(|segment| segment.is_code && overlap(&segment.range, range))
    }

    /// Whether its last segment is where a loader puts it. If not, a loader is still at work on it,
    /// or the host has mapped the file as it lies on the disk.
    fn is_laid_out(&self, regions: &[MapsEntry]) -> bool {
        let (Some(first), Some(last)) = (self.segments.first(), self.segments.last()) else {
            return false;
        };
        let offset_of = |segment: &Segment| maps::offset_at(regions, segment.range.start);
        let distance =
            offset_of(last).zip(offset_of(first)).map(|(last, first)| last.wrapping_sub(first));
        last.range.is_empty() || distance == Some(last.file_offset.wrapping_sub(first.file_offset))
    }
}

/// `regions` is empty without `/proc`. `head` is that of the loader's list.
pub(super) fn objects(regions: &[MapsEntry], head: Option<usize>) -> Vec<Object> {
    let mut objects = known_to_the_loader(regions, head);
    for (index, region) in regions.iter().enumerate().filter(|(_, region)| region.is_executable()) {
        if !objects.iter().any(|object| object.has_code_in(&region.range())) {
            objects.extend(object_of_region(regions, index));
        }
    }
    // While this code runs, its own library is loaded. And musl unloads nothing.
    let is_ours = |object: &Object| object.holds(object_of_region as *const () as usize);
    for object in &mut objects {
        let is_musls = cfg!(target_env = "musl") && object.loader_entry.is_some();
        object.is_unloadable &= !is_ours(object) && !is_musls;
    }
    objects
}

fn known_to_the_loader(regions: &[MapsEntry], head: Option<usize>) -> Vec<Object> {
    let (loader, vdso) = (auxiliary_value(libc::AT_BASE), auxiliary_value(libc::AT_SYSINFO_EHDR));
    let read = |start| Object::read(start, regions);
    let mut objects: Vec<_> =
        [link_map::program_start(), vdso].into_iter().filter_map(read).collect();
    let from_the_kernel = objects.len();
    for entry in link_map::entries(head) {
        let is_new = !objects.iter().any(|object| object.holds(entry.dynamic));
        if let Some(object) =
            is_new.then(|| read(entry.bias)).flatten().filter(|o| o.holds(entry.dynamic))
        {
            objects.push(Object { loader_entry: Some(entry), ..object });
        }
    }
    // What came with the program is never unloaded. The loader lists itself among that, usually last.
    let c_library = libc::getauxval as *const () as usize;
    let last = objects.iter().rposition(|object| object.holds(loader) || object.holds(c_library));
    let permanent = last.map_or(0, |last| last + 1).max(from_the_kernel);
    objects.iter_mut().take(permanent).for_each(|object| object.is_unloadable = false);
    objects
}

/// The object whose code is the region with this index. Its header is in an earlier region of the
/// same file, or in this one.
fn object_of_region(regions: &[MapsEntry], index: usize) -> Option<Object> {
    const MAX_REGIONS_BEFORE_CODE: usize = 8;
    let (code, name) = (regions[index].range(), regions[index].name().as_bytes());
    let earlier = regions[..=index].iter().rev().take(MAX_REGIONS_BEFORE_CODE);
    let of_same_file =
        earlier.filter(|region| name.starts_with(b"/") && region.name().as_bytes() == name);
    of_same_file
        .filter_map(|region| Object::read(region.range().start as usize, regions))
        .find(|object| object.has_code_in(&code) && object.is_laid_out(regions))
}
