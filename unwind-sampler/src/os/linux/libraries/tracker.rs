//! Keeps the published modules in step with the dynamic loader.

use std::collections::HashSet;
use std::ops::Range;
use std::sync::{Arc, Mutex};

use unwind_core::LoadBias;
use unwind_process::linux::MapsEntry;
use unwind_process::{AddressSpace, Module};

use super::Modules;
use super::listing::{self, Object};
use super::maps;
use super::source::{Request, Source};
use crate::memory::checked::{self, PAGE};
use crate::{Native, publish};

/// The most that copies of unloadable libraries take in all, before mappings are used instead.
const COPY_BUDGET: u64 = 64 << 20;
/// How many unloaded libraries are kept in case they come back to the same place, as they often do.
const MAX_UNLOADED: usize = 32;

pub(crate) static TRACKER: Mutex<Tracker> = Mutex::new(Tracker {
    generation: None,
    listed: Vec::new(),
    known: Vec::new(),
    unlisted: Vec::new(),
    has_refreshed: false,
});

/// How hard a refresh looks.
#[derive(Clone, Copy, PartialEq)]
pub(crate) enum Extent {
    /// Costs next to nothing unless the loader has been at work.
    Libraries,
    /// Also reads `/proc`, for executable memory that the loader does not know.
    Everything,
}

pub(crate) struct Tracker {
    generation: Option<(u64, u64)>,
    listed: Vec<Object>,
    /// The oldest first.
    known: Vec<Known>,
    /// Executable memory that the loader does not know.
    unlisted: Vec<Range<u64>>,
    has_refreshed: bool,
}

struct Known {
    object: Object,
    source: Source,
    is_loaded: bool,
    is_unloadable: bool,
}

fn overlap(a: &Range<u64>, b: &Range<u64>) -> bool {
    a.start < b.end && b.start < a.end
}

impl Tracker {
    pub(crate) fn refresh(&mut self, extent: Extent) {
        let generation = listing::generation();
        let may_skip = extent == Extent::Libraries && self.has_refreshed;
        if may_skip && generation.is_some() && generation == self.generation {
            return;
        }
        self.generation = generation;
        let objects = listing::objects();
        if may_skip && objects == self.listed {
            return;
        }
        let maps = maps::read();
        let regions: Vec<_> = MapsEntry::parse_all(&maps).collect();
        let unlisted = unlisted_code(&regions, &objects);
        let mut changes = Vec::new();
        self.remove_old(&objects, &unlisted, &mut changes);
        self.add_new(&objects, &regions, &mut changes);
        for region in unlisted.iter().filter(|region| !self.unlisted.contains(&region.range())) {
            add_unlisted(region, &mut changes);
        }
        self.unlisted = unlisted.iter().map(|region| region.range()).collect();
        self.listed = objects;
        if !changes.is_empty() {
            self.publish(changes);
        }
        self.has_refreshed = true;
    }

    fn remove_old(
        &mut self,
        objects: &[Object],
        unlisted: &[&MapsEntry],
        changes: &mut Vec<Change>,
    ) {
        let loaded: HashSet<_> = objects.iter().collect();
        let is_taken = |range: &Range<u64>| {
            objects.iter().any(|object| overlap(&object.range(), range))
                || unlisted.iter().any(|region| overlap(&region.range(), range))
        };
        self.known.iter_mut().for_each(|known| known.is_loaded = loaded.contains(&known.object));
        let mut unloaded = self.known.iter().filter(|known| !known.is_loaded).count();
        self.known.retain(|known| {
            let range = known.object.range();
            let is_worth_keeping = unloaded <= MAX_UNLOADED && known.source.copied.is_some();
            if known.is_loaded || (is_worth_keeping && known.is_unloadable && !is_taken(&range)) {
                return true;
            }
            unloaded -= 1;
            changes.push(Change::Unmap(range));
            false
        });
        for range in &self.unlisted {
            if !unlisted.iter().any(|region| region.range() == *range) {
                changes.push(Change::Unmap(range.clone()));
            }
        }
    }

    fn add_new(&mut self, objects: &[Object], regions: &[MapsEntry], changes: &mut Vec<Change>) {
        let known: HashSet<_> = self.known.iter().map(|known| &known.object).collect();
        let new: Vec<_> = objects.iter().enumerate().filter(|(_, o)| !known.contains(o)).collect();
        let permanent = permanent_count(objects);
        let mut copied: u64 = self.known.iter().filter_map(|known| known.source.copied).sum();
        for (index, object) in new {
            // While this code runs, its own module is loaded.
            let is_ours = object.range().contains(&(permanent_count as *const () as usize as u64));
            let is_unloadable = index >= permanent && !is_ours;
            let copy_budget = if is_unloadable { COPY_BUDGET.saturating_sub(copied) } else { 0 };
            let request = Request { object, regions, is_executable: index == 0, copy_budget };
            let source = self.same_file(object).or_else(|| request.load());
            let Some(source) = source else { continue };
            copied += source.copied.unwrap_or(0);
            let bias = LoadBias::new(object.bias);
            // An empty address space tells whether the module is of this architecture.
            if AddressSpace::<Native>::new().add_module(&source.module, bias).is_ok() {
                changes.push(Change::Module(source.module.clone(), bias));
                self.known.push(Known {
                    object: object.clone(),
                    source,
                    is_loaded: true,
                    is_unloadable,
                });
            }
        }
    }

    /// A library that is loaded again elsewhere stays one module, so that profiles add it up.
    fn same_file(&self, object: &Object) -> Option<Source> {
        let identity = (&object.name, Some(object.build_id()?));
        let same = |known: &&Known| (&known.object.name, known.object.build_id()) == identity;
        self.known.iter().find(same).map(|known| known.source.clone())
    }

    fn publish(&self, changes: Vec<Change>) {
        let unloadable = self.known.iter().filter(|known| known.is_unloadable);
        let mut unloadable: Vec<_> = unloadable
            .map(|known| (known.object.range(), known.object.fingerprint.clone()))
            .collect();
        unloadable.sort_by_key(|(range, _)| range.start);
        publish::update(|world| {
            changes.into_iter().for_each(|change| change.apply(&mut world.space));
            world.modules = Arc::new(Modules { space: world.space.clone(), unloadable });
        });
    }
}

/// How many of the first objects came with the program, and so are never unloaded. glibc's loader
/// lists itself among them, usually last; musl unloads nothing.
fn permanent_count(objects: &[Object]) -> usize {
    if cfg!(target_env = "musl") {
        return objects.len();
    }
    // SAFETY: `getauxval` has no preconditions.
    let loader = [libc::AT_BASE, libc::AT_SYSINFO_EHDR].map(|key| unsafe { libc::getauxval(key) });
    let anchors = [loader[0] as usize, loader[1] as usize, libc::getauxval as *const () as usize];
    let holds = |object: &Object, at: usize| at != 0 && object.range().contains(&(at as u64));
    objects.iter().rposition(|object| anchors.iter().any(|&at| holds(object, at))).unwrap_or(0) + 1
}

/// Executable memory that is neither a listed object's nor a library that is just being loaded.
fn unlisted_code<'a>(regions: &'a [MapsEntry], objects: &[Object]) -> Vec<&'a MapsEntry<'a>> {
    let is_listed =
        |region: &MapsEntry| objects.iter().any(|o| overlap(&o.range(), &region.range()));
    let is_library = |region: &MapsEntry| {
        maps::has_file(region) && !region.name().as_bytes().starts_with(b"/dev/")
    };
    let code = regions.iter().filter(|region| region.is_executable());
    code.filter(|region| !is_library(region) && !is_listed(region)).collect()
}

/// One change to the mappings. Files are read while changes are gathered, so that the world's lock
/// is held only to apply them.
enum Change {
    Unmap(Range<u64>),
    Module(Module, LoadBias),
    Anonymous(Range<u64>),
    Vdso(Range<u64>, Module),
    Trampolines { start: u64, bytes: Vec<u8> },
}

impl Change {
    fn apply(self, space: &mut AddressSpace<Native>) {
        match self {
            Self::Unmap(range) => space.unmap(range),
            // Its architecture has been checked, and nothing else can fail.
            Self::Module(module, bias) => _ = space.add_module(&module, bias),
            Self::Anonymous(range) => space.map_anonymous(range),
            // On an error the range stays anonymous code.
            Self::Vdso(range, vdso) => _ = space.map_module(range, 0, &vdso),
            Self::Trampolines { start, bytes } => space.map_code(start, bytes),
        }
    }
}

fn add_unlisted(region: &MapsEntry, changes: &mut Vec<Change>) {
    changes.push(Change::Anonymous(region.range()));
    // A static musl program's loader does not list the vDSO.
    if let Some(vdso) = (region.name().as_bytes() == b"[vdso]").then(Module::vdso).flatten() {
        changes.push(Change::Vdso(region.range(), vdso));
    } else if let Some(bytes) = trampoline_page(region) {
        changes.push(Change::Trampolines { start: region.range().start, bytes });
    }
}

/// The bytes of a page of signal trampolines. Other anonymous code may change, so a copy would lie.
fn trampoline_page(region: &MapsEntry) -> Option<Vec<u8>> {
    /// `mov x8, #139; svc #0`, with which an emulator's unnamed page begins.
    const AARCH64_SIGRETURN: [u8; 8] = [0x68, 0x11, 0x80, 0xd2, 0x01, 0x00, 0x00, 0xd4];
    let mut page = vec![0; PAGE];
    let length = checked::read(region.range().start as usize, &mut page);
    let is_named = matches!(region.name().as_bytes(), b"[sigpage]" | b"[vectors]");
    (length == PAGE && (is_named || page.starts_with(&AARCH64_SIGRETURN))).then_some(page)
}
