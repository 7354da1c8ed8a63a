//! Keeps the world's libraries in step with what is loaded.

use std::ops::Range;

use unwind_core::LoadBias;
use unwind_process::AddressSpace;
use unwind_process::linux::MapsEntry;

use super::elf::Evidence;
use super::listing::{self, Object};
use super::source::Request;
use super::{in_place, link_map, maps};
use crate::arch::Native;
use crate::os::memory::{self, PAGE};
use crate::world::{self, Change, Libraries, Library, Source, Survey, overlap};

/// The most that copies of unloadable libraries take in all, before mappings are used instead.
const COPY_BUDGET: u64 = 64 << 20;
/// How many unloaded libraries are kept in case they come back to the same place, as they often do.
const MAX_UNLOADED: usize = 32;

/// Looks at all executable memory, and publishes what has changed.
pub(crate) fn refresh() {
    Survey::publish(Survey::new);
}

/// Whether there may be a new library that walks cannot find by themselves.
pub(crate) fn has_missed_a_library() -> bool {
    !in_place::is_available() && has_loader_list_changed()
}

/// Whether all these libraries are sure to be loaded still. The loader gives no notice, so they never are.
#[inline(always)]
pub(crate) fn are_all_in_place(_: &Libraries) -> bool {
    false
}

/// Whether a library has come or gone since the last survey.
pub(crate) fn has_loader_list_changed() -> bool {
    world::current().is_none_or(|world| {
        let (head, digest) = world.libraries.loader_list;
        link_map::digest(head) != digest
    })
}

impl Survey {
    fn new(old: Option<&Libraries>) -> Self {
        // The digest comes first, so that a library that is loaded meanwhile changes the next one.
        let head = link_map::head();
        let loader_list = (head, link_map::digest(head));
        let text = maps::read();
        let regions: Vec<_> = MapsEntry::parse_all(&text).collect();
        let objects = listing::objects(&regions, head);
        // The kernel leaves holes between the segments that it loads, and other mappings fill them.
        let is_in_object = |region: &MapsEntry| {
            let mut segments = objects.iter().flat_map(|object| &object.segments);
            segments.any(|segment| overlap(&segment.range, &region.range()))
        };
        let other: Vec<_> =
            regions.iter().filter(|r| r.is_executable() && !is_in_object(r)).collect();

        let mut survey = Self {
            libraries: old.map(|old| old.all().to_vec()).unwrap_or_default(),
            other_code: other.iter().map(|region| region.range()).collect(),
            thread_local_bytes: objects
                .iter()
                .fold(0, |sum, o| o.thread_local_bytes.saturating_add(sum)),
            loader_list,
            ..Self::default()
        };
        let old_code = old.map_or(&[][..], |old| &old.other_code);
        let gone = old_code.iter().filter(|range| !survey.other_code.contains(range));
        survey.changes.extend(gone.cloned().map(Change::Unmap));
        survey.remove_old(&objects);
        survey.add_new(&objects, &regions);
        let new_code = other.into_iter().filter(|region| !old_code.contains(&region.range()));
        survey.changes.extend(new_code.flat_map(Change::for_other_code));
        survey
    }

    fn remove_old(&mut self, objects: &[Object]) {
        let is_loaded = |library: &Library| objects.iter().any(|object| object.id == library.id);
        let is_taken = |range: &Range<u64>| {
            objects.iter().any(|object| overlap(&object.id.range(), range))
                || self.other_code.iter().any(|code| overlap(code, range))
        };
        let mut unloaded = self.libraries.iter().filter(|library| !is_loaded(library)).count();
        self.libraries.retain(|library| {
            let range = library.id.range();
            let is_worth_keeping =
                unloaded <= MAX_UNLOADED && library.source.copied_bytes.is_some();
            // A list that changed while it was read may have lost a library that is still there.
            if is_loaded(library)
                || !library.is_unloadable
                || (!is_taken(&range) && (is_worth_keeping || library.id.fingerprint.is_in_place()))
            {
                return true;
            }
            unloaded -= 1;
            self.changes.push(Change::Unmap(range));
            false
        });
    }

    fn add_new(&mut self, objects: &[Object], regions: &[MapsEntry]) {
        let mut copied: u64 = self.libraries.iter().filter_map(|l| l.source.copied_bytes).sum();
        for object in objects {
            // What overlaps a known library is that library, or was misread as it came or went.
            if self.libraries.iter().any(|library| overlap(&library.id.range(), &object.id.range()))
            {
                continue;
            }
            let Object { id, is_unloadable, .. } = *object;
            let copy_budget = if is_unloadable { COPY_BUDGET.saturating_sub(copied) } else { 0 };
            let request = Request { object, regions, copy_budget };
            let Some(source) = self.same_file(object, regions).or_else(|| request.load()) else {
                continue;
            };
            copied += source.copied_bytes.unwrap_or(0);
            let bias = LoadBias::new(id.bias);
            // An empty address space tells whether the module is of this architecture.
            if AddressSpace::<Native>::new().add_module(&source.module, bias).is_ok() {
                self.changes.push(Change::Module(id.range(), source.module.clone(), bias));
                self.libraries.push(Library { id, source, is_unloadable });
            }
        }
    }

    /// A library that is loaded again elsewhere stays one module, so that profiles add it up.
    fn same_file(&self, object: &Object, regions: &[MapsEntry]) -> Option<Source> {
        let region = maps::region_at(regions, object.id.start);
        let path = region.filter(|_| object.evidence == Evidence::BuildId)?.name().to_path();
        let is_same = |library: &&Library| {
            library.id.fingerprint.is_like(&object.id.fingerprint)
                && library.source.module.path() == path
        };
        self.libraries.iter().find(is_same).map(|library| library.source.clone())
    }
}

impl Change {
    /// For executable memory that is no ELF file's: generated code, whether or not a file backs it.
    fn for_other_code(region: &MapsEntry) -> impl Iterator<Item = Self> + use<> {
        let trampolines =
            trampoline_page(region).map(|page| Self::Trampolines(region.range(), page.into()));
        [Self::Anonymous(region.range())].into_iter().chain(trampolines)
    }
}

/// The bytes of a page of signal trampolines. Other anonymous code may change, so a copy would lie.
fn trampoline_page(region: &MapsEntry) -> Option<Vec<u8>> {
    /// `mov x8, #139; svc #0`, with which an emulator's unnamed page begins.
    const AARCH64_SIGRETURN: [u8; 8] = [0x68, 0x11, 0x80, 0xd2, 0x01, 0x00, 0x00, 0xd4];
    let mut page = vec![0; PAGE];
    let length = memory::read(region.range().start as usize, &mut page);
    let is_named = matches!(region.name().as_bytes(), b"[sigpage]" | b"[vectors]");
    (length == PAGE && (is_named || page.starts_with(&AARCH64_SIGRETURN))).then_some(page)
}
