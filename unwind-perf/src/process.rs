//! One process's code, as its mappings and JIT files change.

use std::ops::Range;
use std::path::Path;
use std::{iter, mem};

use unwind_core::Arch;
use unwind_process::linux::MappingName;
use unwind_process::{AddressSpace, RangeMap};

use crate::files::ReferencedFiles;
use crate::format::record::Mmap;
use crate::jit::{JitFiles, is_jitdump};

pub(crate) struct Process<A: Arch> {
    pub(crate) space: AddressSpace<A>,
    pub(crate) jit: JitFiles,
    /// Where this process has made anonymous memory executable. A forked child starts with none.
    anonymous_code: RangeMap<()>,
    /// Whether it has had any such code, its parent's included.
    has_anonymous_code: bool,
    /// Where the highest mapping so far ends; 0 for a kernel thread.
    pub(crate) highest_address: u64,
}

impl<A: Arch> Process<A> {
    pub(crate) fn new() -> Self {
        Self {
            space: AddressSpace::default(),
            jit: JitFiles::default(),
            anonymous_code: RangeMap::new(),
            has_anonymous_code: false,
            highest_address: 0,
        }
    }

    pub(crate) fn fork(&self) -> Self {
        Self {
            space: self.space.fork(),
            jit: self.jit.fork(),
            anonymous_code: RangeMap::new(),
            has_anonymous_code: self.has_anonymous_code,
            highest_address: self.highest_address,
        }
    }

    pub(crate) fn map(
        &mut self,
        mmap: &Mmap,
        build_id: Option<&[u8]>,
        files: &mut ReferencedFiles,
    ) {
        let range = mmap.start..mmap.end;
        if range.is_empty() {
            return;
        }
        self.highest_address = self.highest_address.max(range.end);
        let name = MappingName::new(mmap.path);
        if name.is_anonymous() {
            return self.map_anonymous(range, mmap.executable);
        }
        self.anonymous_code.remove(range.clone());
        let path = name.to_path();
        if is_jitdump(&path) {
            self.jit.announce_dump(&path);
            self.space.unmap(range);
        } else if mmap.executable {
            self.map_file(range, mmap.file_offset, &path, build_id, files);
        } else {
            self.space.unmap(range);
        }
    }

    fn map_file(
        &mut self,
        range: Range<u64>,
        offset: u64,
        path: &Path,
        build_id: Option<&[u8]>,
        files: &mut ReferencedFiles,
    ) {
        let module = files.module(path, offset, build_id);
        if let Err(problem) = self.space.map_module(range.clone(), offset, &module) {
            let module = files.stand_in(path, build_id, problem);
            // A stand-in has no segments or architecture to disagree with.
            let _ = self.space.map_module(range, offset, &module);
        }
    }

    fn map_anonymous(&mut self, range: Range<u64>, executable: bool) {
        // Each `mprotect` reports its whole region again. JITs use it to flip pages between writable
        // and executable, so only the parts that are not yet known as code may be replaced.
        for gap in gaps(&self.anonymous_code, &range) {
            if executable {
                self.space.map_anonymous(gap.clone());
                // Code that was moved onto huge pages is still a module's, and no sign of a JIT.
                self.has_anonymous_code |= self.space.mapping_at(gap.start).is_none();
            } else {
                self.space.unmap(gap);
            }
        }
        if executable {
            self.anonymous_code.insert(range, ());
        }
    }

    /// Brings JIT code up to the time of a sample.
    pub(crate) fn advance_to(&mut self, time: u64, pid: i32, files: &ReferencedFiles) {
        // A process without anonymous code has no JIT, so a perf map with its pid must be left
        // over from an earlier process.
        if !self.has_anonymous_code {
            return;
        }
        self.jit.poll(pid, files);
        self.jit.advance_to(time, |start, code| {
            // V8 also lists its builtins, which lie in a module and must stay that module's.
            if self.space.mapping_at(start).is_none() {
                self.space.map_code(start, code);
            }
        });
    }
}

/// The parts of `range` that `map` does not cover.
fn gaps(map: &RangeMap<()>, range: &Range<u64>) -> impl Iterator<Item = Range<u64>> {
    let covered = map.overlapping(range.clone()).map(|(covered, ())| covered);
    let mut start = range.start;
    let before_each = covered.chain(iter::once(range.end..range.end));
    before_each
        .map(move |next| mem::replace(&mut start, next.end)..next.start)
        .filter(|gap| !gap.is_empty())
}
