//! The libraries of a core that lists no files, as those of qemu-user do not.
//!
//! The dynamic loader keeps a list for debuggers, to which the program's dynamic section leads.

use object::elf;
use unwind_core::{Arch, LoadBias};
use unwind_process::linux::MappingName;
use unwind_process::{Loader, Module};

use super::modules::Modules;
use super::notes::{Notes, aux};
use super::program_headers::Headers;
use super::segments::Segments;
use crate::Warning;

/// A damaged list may be a circle.
const MOST_LIBRARIES: usize = 4096;
const MOST_DYNAMIC_ENTRIES: usize = 4096;

/// One entry of the loader's list.
struct Library<'a> {
    bias: u64,
    path: Option<&'a [u8]>,
    dynamic_section: u64,
}

/// Maps `program`, and the libraries that it has loaded.
pub(super) fn map_all<A: Arch>(
    modules: &mut Modules<A>,
    (segments, notes): (&Segments, &Notes),
    program: &Module,
    loader: &Loader,
) -> Result<(), Warning> {
    let (file, other_build) =
        (program.bytes().unwrap_or_default(), || Warning::OtherBuild(program.path().into()));
    let headers = Headers::parse(file).ok_or_else(other_build)?;
    let bias = notes
        .aux(aux::ENTRY_POINT)
        .ok_or(Warning::UnknownProgram)?
        .wrapping_sub(headers.entry_point);
    if !fits(&headers, bias, segments) {
        return Err(other_build());
    }
    modules.space.add_module(program, LoadBias::new(bias))?;

    // The loader's own path lies among the program's code, which the core leaves out.
    let interpreter =
        headers.of_kind(elf::PT_INTERP).next().map(|it| &file[it.place_in(file.len())]);
    let interpreter = interpreter.and_then(|path| path.split(|&byte| byte == 0).next());
    let dynamic_section = dynamic_section(&headers, bias);
    for library in dynamic_section.into_iter().flat_map(|at| libraries(segments, at, A::WORD)) {
        let is_loader = notes.aux(aux::LOADER_BIAS) == Some(library.bias);
        let path = library.path.or(interpreter.filter(|_| is_loader));
        // The program has no name there, and the vDSO has one that is no path.
        if let Some(path) = path.filter(|path| path.contains(&b'/')) {
            map_library(modules, segments, &library, MappingName::new(path), loader);
        }
    }
    Ok(())
}

fn map_library<A: Arch>(
    modules: &mut Modules<A>,
    segments: &Segments,
    library: &Library<'_>,
    name: MappingName<'_>,
    loader: &Loader,
) {
    let mut map = || {
        let module = loader.load(name.to_path(), 0, None)?;
        let headers = Headers::parse(module.bytes().unwrap_or_default());
        let is_same_build = headers.is_some_and(|headers| {
            dynamic_section(&headers, library.bias) == Some(library.dynamic_section)
                && fits(&headers, library.bias, segments)
        });
        if !is_same_build {
            return Err(Warning::OtherBuild(module.local_path().unwrap_or(module.path()).into()));
        }
        Ok(modules.space.add_module(&module, LoadBias::new(library.bias))?)
    };
    if let Err(problem) = map() {
        // A library's code lies before its dynamic section.
        let extent = library.bias..library.dynamic_section;
        let code =
            segments.0.iter().filter(|it| it.is_executable && extent.contains(&it.range.start));
        let code = code.map(|it| (it.range.clone(), it.range.start - library.bias));
        modules.map_stand_in(code, Module::missing(name.to_path(), None), problem);
    }
}

/// Such a core holds no build ids. But another build would hardly have each segment in the same place.
fn fits(headers: &Headers, bias: u64, segments: &Segments) -> bool {
    const SMALLEST_PAGE: u64 = 4096;

    let is_mapped = |address: u64, is_code: bool| {
        segments.at(address.wrapping_add(bias)).is_some_and(|it| it.is_executable || !is_code)
    };
    bias.is_multiple_of(SMALLEST_PAGE)
        && headers.of_kind(elf::PT_LOAD).filter(|it| it.size > 0).all(|it| {
            let is_code = it.flags.contains(elf::PF_X);
            is_mapped(it.address, is_code)
                && is_mapped(it.address.wrapping_add(it.size - 1), is_code)
        })
}

fn dynamic_section(headers: &Headers, bias: u64) -> Option<u64> {
    Some(headers.of_kind(elf::PT_DYNAMIC).next()?.address.wrapping_add(bias))
}

/// `DT_DEBUG` points to an `r_debug`, whose second word points to the first `link_map`.
fn libraries(
    segments: &Segments,
    dynamic_section: u64,
    word: u64,
) -> impl Iterator<Item = Library<'_>> {
    let field = move |start: u64, index: u64| {
        segments.word(start.wrapping_add(index * word), word as usize)
    };
    let entries = (0..)
        .step_by(2)
        .map_while(|index| field(dynamic_section, index).zip(field(dynamic_section, index + 1)));
    let mut entries = entries.take(MOST_DYNAMIC_ENTRIES).take_while(|&(tag, _)| tag != 0);
    let debug = entries.find(|&(tag, _)| tag == elf::DT_DEBUG.0 as u64).map(|(_, value)| value);
    let links =
        std::iter::successors(debug.and_then(|debug| field(debug, 1)), move |&link| field(link, 3));
    links.take(MOST_LIBRARIES).map_while(move |link| {
        let path = segments.path(field(link, 1)?);
        Some(Library { bias: field(link, 0)?, path, dynamic_section: field(link, 2)? })
    })
}
