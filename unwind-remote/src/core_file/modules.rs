//! The code of a core file's process: the files that it lists, and what it holds itself.

use std::collections::HashMap;
use std::ops::Range;

use unwind_core::{Arch, Frame};
use unwind_process::linux::MappingName;
use unwind_process::{AddressSpace, Module};

use super::notes::{FileMapping, Notes, aux};
use super::segments::Segments;
use crate::Warning;

/// A binary's headers and its build id lie in its first page, which a core holds.
const HEADER_BYTES: usize = 4096;
/// As many as Linux lets a process map, unless it is told otherwise.
const MOST_FILES: usize = 65_536;

pub(super) struct Modules<A: Arch> {
    pub(super) space: AddressSpace<A>,
    /// What is wrong with each stand-in. Most are in no stack, and then need no warning.
    problems: HashMap<Module, Warning>,
}

impl<A: Arch> Modules<A> {
    /// Starts with the vDSO, and takes all other executable memory for generated code.
    pub(super) fn new(segments: &Segments, notes: &Notes) -> Self {
        let mut space = AddressSpace::new();
        for segment in segments.0.iter().filter(|segment| segment.is_executable) {
            let range = segment.range.clone();
            space.map_anonymous(range.clone());
            space.map_code(range.start, segment.bytes.clone());
            if notes.aux(aux::VDSO) == Some(range.start)
                && let Ok(vdso) = Module::from_bytes("[vdso]", segment.bytes.clone())
            {
                // If it is damaged, it stays generated code.
                let _ = space.map_module(range, 0, &vdso);
            }
        }
        Self { space, problems: HashMap::new() }
    }

    /// `load` is given the mappings of one file, and the build id that it must have.
    pub(super) fn map_files(
        &mut self,
        segments: &Segments,
        files: &[FileMapping],
        mut load: impl FnMut(&[FileMapping], Option<&[u8]>) -> Result<Module, Warning>,
    ) {
        let each_file = files.chunk_by(|one, next| one.path == next.path && next.offset != 0);
        for mappings in each_file.take(MOST_FILES) {
            let (first, name) = (&mappings[0], MappingName::new(&mappings[0].path));
            // gcore has no segment for what it leaves to the file, and so does not say what that is.
            let may_be_code =
                |it: &&FileMapping| segments.at(it.range.start).is_none_or(|it| it.is_executable);
            let header =
                if first.offset == 0 { segments.bytes_from(first.range.start) } else { &[] };
            let header = &header[..header.len().min(HEADER_BYTES)];
            let is_data = !header.is_empty() && !header.starts_with(&object::elf::ELFMAG);
            if name.is_anonymous() || is_data || !mappings.iter().any(|it| may_be_code(&it)) {
                continue;
            }
            let in_core = Module::from_bytes(name.to_path(), header.to_vec()).ok();
            let build_id = in_core.as_ref().and_then(Module::build_id);
            let code =
                || mappings.iter().filter(may_be_code).map(|it| (it.range.clone(), it.offset));
            let loaded =
                load(mappings, build_id).and_then(|module| self.map_any_of(code(), &module));
            if let Err(problem) = loaded {
                self.map_stand_in(code(), Module::missing(name.to_path(), build_id), problem);
            }
        }
    }

    /// Fails only if none of the ranges, each with its file offset, holds code of the module.
    fn map_any_of(
        &mut self,
        ranges: impl Iterator<Item = (Range<u64>, u64)>,
        module: &Module,
    ) -> Result<(), Warning> {
        let results = ranges.map(|(range, offset)| self.space.map_module(range, offset, module));
        Ok(results.reduce(Result::or).unwrap_or(Ok(()))?)
    }

    pub(super) fn map_stand_in(
        &mut self,
        ranges: impl Iterator<Item = (Range<u64>, u64)>,
        stand_in: Module,
        problem: Warning,
    ) {
        // A stand-in has no segments or architecture to disagree with.
        let _ = self.map_any_of(ranges, &stand_in);
        self.problems.insert(stand_in, problem);
    }

    /// What is wrong with the modules of these frames, unless that was said before.
    pub(super) fn take_warnings(&mut self, frames: &[Frame]) -> Vec<Warning> {
        let mappings =
            frames.iter().filter_map(|frame| self.space.mapping_at(frame.lookup_address()));
        mappings.filter_map(|mapping| self.problems.remove(mapping.module())).collect()
    }
}
