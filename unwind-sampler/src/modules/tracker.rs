//! Keeps the published modules in step with the dynamic loader.

use std::collections::HashSet;
use std::ops::Range;
use std::sync::{Arc, Mutex};

use unwind_core::LoadBias;
use unwind_process::{AddressSpace, Module};

use super::Modules;
use super::listing::{self, Object};
use super::maps::{self, Region};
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
    anonymous: Vec::new(),
    space: None,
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
    anonymous: Vec<Range<u64>>,
    space: Option<AddressSpace<Native>>,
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
        let may_skip = extent == Extent::Libraries && self.space.is_some();
        if may_skip && generation.is_some() && generation == self.generation {
            return;
        }
        self.generation = generation;
        let objects = listing::objects();
        if may_skip && objects == self.listed {
            return;
        }
        let regions = maps::regions();
        let mut edit = Edit { space: self.space.take().unwrap_or_default(), changed: Vec::new() };
        let anonymous = anonymous_code(&regions, &objects);
        self.remove_old(&objects, &anonymous, &mut edit);
        self.add_new(&objects, &regions, &mut edit);
        for region in anonymous.iter().filter(|region| !self.anonymous.contains(&region.range)) {
            edit.add_anonymous(region);
        }
        self.anonymous = anonymous.iter().map(|region| region.range.clone()).collect();
        self.listed = objects;
        if !edit.changed.is_empty() {
            self.publish(&edit);
        }
        self.space = Some(edit.space);
    }

    fn remove_old(&mut self, objects: &[Object], anonymous: &[&Region], edit: &mut Edit) {
        let loaded: HashSet<_> = objects.iter().collect();
        let is_taken = |range: &Range<u64>| {
            objects.iter().any(|object| overlap(&object.range(), range))
                || anonymous.iter().any(|region| overlap(&region.range, range))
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
            edit.remove(range);
            false
        });
        for range in &self.anonymous {
            if !anonymous.iter().any(|region| region.range == *range) {
                edit.remove(range.clone());
            }
        }
    }

    fn add_new(&mut self, objects: &[Object], regions: &[Region], edit: &mut Edit) {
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
            if edit.space.add_module(&source.module, LoadBias::new(object.bias)).is_ok() {
                edit.changed.push(object.range());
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

    fn publish(&self, edit: &Edit) {
        let unloadable = self.known.iter().filter(|known| known.is_unloadable);
        let mut unloadable: Vec<_> = unloadable
            .map(|known| (known.object.range(), known.object.fingerprint.clone()))
            .collect();
        unloadable.sort_by_key(|(range, _)| range.start);
        let modules = Arc::new(Modules { space: edit.space.clone(), unloadable });
        publish::update(|world| {
            world.modules = modules;
            edit.changed.iter().for_each(|range| world.code_changed(range));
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
fn anonymous_code<'a>(regions: &'a [Region], objects: &[Object]) -> Vec<&'a Region> {
    let is_listed = |region: &Region| objects.iter().any(|o| overlap(&o.range(), &region.range));
    let is_library = |region: &Region| region.has_file() && !region.path.starts_with(b"/dev/");
    let is_anonymous = |region: &&Region| !is_library(region) && !is_listed(region);
    regions.iter().filter(|region| region.is_executable).filter(is_anonymous).collect()
}

struct Edit {
    space: AddressSpace<Native>,
    changed: Vec<Range<u64>>,
}

impl Edit {
    fn remove(&mut self, range: Range<u64>) {
        self.space.unmap(range.clone());
        self.changed.push(range);
    }

    fn add_anonymous(&mut self, region: &Region) {
        self.space.map_anonymous(region.range.clone());
        // A static musl program's loader does not list the vDSO.
        if let Some(vdso) = (region.path == b"[vdso]").then(Module::vdso).flatten() {
            let _ = self.space.map_module(region.range.clone(), 0, &vdso);
        } else if let Some(bytes) = trampoline_page(region) {
            self.space.map_code(region.range.start, bytes);
        }
        self.changed.push(region.range.clone());
    }
}

/// The bytes of a page of signal trampolines. Other anonymous code may change, so a copy would lie.
fn trampoline_page(region: &Region) -> Option<Vec<u8>> {
    /// `mov x8, #139; svc #0`, with which an emulator's unnamed page begins.
    const AARCH64_SIGRETURN: [u8; 8] = [0x68, 0x11, 0x80, 0xd2, 0x01, 0x00, 0x00, 0xd4];
    let mut page = vec![0; PAGE];
    let length = checked::read(region.range.start as usize, &mut page);
    let is_named = matches!(&region.path[..], b"[sigpage]" | b"[vectors]");
    (length == PAGE && (is_named || page.starts_with(&AARCH64_SIGRETURN))).then_some(page)
}
