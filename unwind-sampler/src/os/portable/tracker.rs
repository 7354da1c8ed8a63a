//! Keeps the world's libraries in step with what the system says is loaded.

use std::ops::Range;

use unwind_core::{Arch, LoadBias};
use unwind_process::Loader;

use super::library_source;
use crate::arch::Native;
use crate::os::interface::{Image, LoadedCode};
use crate::os::memory;
use crate::os::system::libraries::Process;
use crate::world::{self, Change, Fingerprint, Libraries, Library, LibraryId, Survey, overlap};

/// How many unloaded libraries are kept in case they come back.
const MAX_UNLOADED: usize = 32;

/// Looks at all executable memory, and publishes what has changed.
pub(crate) fn refresh() {
    Survey::publish(|old| survey(old.unwrap_or(&Libraries::default())));
}

/// Whether a library has come or gone since the last survey.
pub(crate) fn has_missed_a_library() -> bool {
    world::current().is_none_or(|world| !are_all_in_place(&world.libraries))
}

/// Whether all these libraries are sure to be loaded still.
#[inline]
pub(crate) fn are_all_in_place(libraries: &Libraries) -> bool {
    libraries.loader_list.1 == Process::generation()
}

fn survey(old: &Libraries) -> Survey {
    // The generation comes first, so that a library that is loaded meanwhile changes the next one.
    let mut survey = Survey { loader_list: (None, Process::generation()), ..Survey::default() };
    let Some(images) = Process::images() else {
        return Survey { libraries: old.all().to_vec(), loader_list: old.loader_list, ..survey };
    };
    // One loader opens the shared cache of macOS once.
    let loader = Loader::new().with_architecture(Native::ID);
    survey.libraries = images.iter().filter_map(|image| library(image, old, &loader)).collect();
    survey.other_code = Process::executable_memory();
    survey.other_code.retain(|code| !images.iter().any(|image| overlap(&image.range, code)));

    let gone = missing_from(&survey.libraries, old.all());
    survey.unloaded =
        gone.iter().copied().chain(&old.unloaded).take(MAX_UNLOADED).cloned().collect();
    let ranges_missing_from = |these: &[Range<u64>], those: &[Range<u64>]| -> Vec<_> {
        those.iter().filter(|range| !these.contains(range)).cloned().collect()
    };
    let unmapped = gone.iter().map(|library| library.id.range());
    let unmapped = unmapped.chain(ranges_missing_from(&survey.other_code, &old.other_code));
    let new = missing_from(old.all(), &survey.libraries).into_iter().map(
        |Library { id, source, .. }| {
            Change::Module(id.range(), source.module.clone(), LoadBias::new(id.bias))
        },
    );
    let new_code = ranges_missing_from(&old.other_code, &survey.other_code);
    let changes = unmapped.map(Change::Unmap).chain(new);
    survey.changes = changes.chain(new_code.into_iter().map(Change::Anonymous)).collect();
    survey
}

/// Each of `those` that is not among `these`.
fn missing_from<'a>(these: &[Library], those: &'a [Library]) -> Vec<&'a Library> {
    those.iter().filter(|library| these.iter().all(|other| other.id != library.id)).collect()
}

/// A build that was met before stays one module, so that it is read once and profiles add it up.
fn library(image: &Image, old: &Libraries, loader: &Loader) -> Option<Library> {
    let mark = memory::read_array::<{ Fingerprint::MAX_BYTES }>(image.mark)?;
    let fingerprint = Fingerprint::new(image.mark, &mark);
    if let Some(known) = old.all().iter().find(|library| library.id.fingerprint == fingerprint) {
        return Some(known.clone());
    }
    let path = Process::path_of(image)?;
    let same = old.all().iter().chain(&old.unloaded).find(|library| {
        library.id.fingerprint.is_like(&fingerprint) && library.source.module.path() == path
    });
    // What is read of an image while it is being unloaded may be anything.
    let load = || library_source::load(image, &path, loader).filter(|_| fingerprint.is_in_place());
    let source = same.map(|library| library.source.clone()).or_else(load)?;
    let Range { start, end } = image.range;
    let bias = start.wrapping_sub(source.module.base_address().get());
    Some(Library { id: LibraryId { start, end, bias, fingerprint }, source, is_unloadable: true })
}
