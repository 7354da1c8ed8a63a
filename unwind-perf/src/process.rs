//! One process's code, as its mappings and JIT files change.

use std::ops::Range;
use std::{iter, mem};

use unwind_core::Arch;
use unwind_process::linux::MappingName;
use unwind_process::{AddressSpace, Module, RangeMap};

use crate::LiveProcess;
use crate::files::{Container, MappedFile, ReferencedFiles};
use crate::format::record::Mmap;
use crate::jit::{JitFiles, JitSymbol, is_jitdump};

pub(crate) struct Process<A: Arch> {
    pub(crate) space: AddressSpace<A>,
    pub(crate) jit: JitFiles,
    /// Where this process has made anonymous memory executable. A forked child starts with none.
    anonymous_code: RangeMap<()>,
    /// Whether it or its parent has had code that no binary accounts for.
    may_have_jit: bool,
    /// Where it maps files that are no binaries, or are gone. A JIT may keep its code in those.
    unloaded_files: RangeMap<()>,
    /// Where the highest mapping so far ends; 0 for a kernel thread.
    highest_address: u64,
    /// Whether the binary that it mapped last has the other word size than `A`.
    pub(crate) has_other_word_size: bool,
}

impl<A: Arch> Process<A> {
    pub(crate) fn new() -> Self {
        Self {
            space: AddressSpace::default(),
            jit: JitFiles::default(),
            anonymous_code: RangeMap::new(),
            may_have_jit: false,
            unloaded_files: RangeMap::new(),
            highest_address: 0,
            has_other_word_size: false,
        }
    }

    pub(crate) fn fork(&mut self, child: i32) -> Self {
        Self {
            space: self.space.fork(),
            jit: self.jit.fork(child),
            anonymous_code: RangeMap::new(),
            may_have_jit: self.may_have_jit,
            unloaded_files: self.unloaded_files.clone(),
            highest_address: self.highest_address,
            has_other_word_size: self.has_other_word_size,
        }
    }

    pub(crate) fn map(
        &mut self,
        mmap: &Mmap,
        listed_build_id: Option<&[u8]>,
        files: &mut ReferencedFiles,
    ) {
        let range = mmap.start..mmap.end;
        if range.is_empty() {
            return;
        }
        self.highest_address = self.highest_address.max(range.end);
        self.unloaded_files.remove(range.clone());
        let name = MappingName::new(mmap.path);
        if name.is_anonymous() {
            return self.map_anonymous(range, mmap.executable);
        }
        self.anonymous_code.remove(range.clone());
        let path = name.to_path();
        if is_jitdump(&path) {
            self.jit.announce_dump(&path);
            self.may_have_jit = true;
            self.space.unmap(range);
            return;
        }
        let file = MappedFile { mmap, path: &path, listed_build_id };
        if mmap.executable {
            self.map_file(&file, files);
        } else {
            self.space.unmap(range.clone());
        }
        if name.may_be_pe_header(&range, mmap.file_offset)
            && let Some(image) = self.map_header(range.start, &files.module(&file))
        {
            // Wine first makes the whole image executable. Its sections are announced after this.
            self.anonymous_code.remove(image);
        }
    }

    fn map_header(&mut self, address: u64, module: &Module) -> Option<Range<u64>> {
        if module.architecture() == Some(A::OtherWordSize::ID) {
            self.in_other_word_size(|space| space.map_header(address, module))
        } else {
            self.space.map_header(address, module)
        }
    }

    fn in_other_word_size<R>(
        &mut self,
        change: impl FnOnce(&mut AddressSpace<A::OtherWordSize>) -> R,
    ) -> R {
        let mut other = mem::take(&mut self.space).viewed_as();
        let result = change(&mut other);
        self.space = other.viewed_as();
        result
    }

    fn map_file(&mut self, file: &MappedFile<'_>, files: &mut ReferencedFiles) {
        let (range, offset) = (file.mmap.start..file.mmap.end, file.mmap.file_offset);
        let mut module = files.module(file);
        self.has_other_word_size = match module.architecture() {
            // Where this vDSO is not found, ours is offered in its place, and must be refused.
            _ if file.mmap.is_narrow_vdso() => A::WORD == 8,
            Some(architecture) => architecture == A::OtherWordSize::ID,
            None => self.has_other_word_size,
        };
        let mapped = if self.has_other_word_size {
            self.in_other_word_size(|space| space.map_module(range.clone(), offset, &module))
        } else {
            self.space.map_module(range.clone(), offset, &module)
        };
        if let Err(problem) = mapped {
            module = files.stand_in(file, problem);
            // A stand-in has no segments or architecture to disagree with.
            let _ = self.space.map_module(range.clone(), offset, &module);
        }
        if module.bytes().is_none() {
            self.may_have_jit = true;
            self.unloaded_files.insert(range.clone(), ());
            self.uncover_jit_code(range);
        }
    }

    /// Gives the named JIT code in `range` precedence over the stand-in that is mapped there.
    fn uncover_jit_code(&mut self, range: Range<u64>) {
        for symbol in self.jit.symbols().intact_in(range) {
            add_jit_code(&mut self.space, symbol);
        }
    }

    fn map_anonymous(&mut self, range: Range<u64>, executable: bool) {
        // Each `mprotect` reports its whole region again. JITs use it to flip pages between writable
        // and executable, so only the parts that are not yet known as code may be replaced.
        for gap in gaps(&self.anonymous_code, &range) {
            if executable {
                self.space.map_anonymous(gap.clone());
                // Code that was moved onto huge pages is still a module's, and no sign of a JIT.
                self.may_have_jit |= self.space.mapping_at(gap.start).is_none();
            } else {
                self.space.unmap(gap);
            }
        }
        if executable {
            self.anonymous_code.insert(range, ());
        }
    }

    pub(crate) fn view<'a>(&'a self, files: &'a ReferencedFiles) -> LiveProcess<'a, A> {
        let (jit_symbols, highest_address) = (self.jit.symbols(), self.highest_address);
        LiveProcess { space: &self.space, jit_symbols, highest_address, files }
    }

    /// Brings JIT code up to the time of a sample.
    pub(crate) fn advance_to(&mut self, time: u64, pid: i32, files: &ReferencedFiles) {
        // A perf map with the pid of a process that has no JIT is left over from an earlier one.
        if !self.may_have_jit {
            return;
        }
        // The last module is the loader or the vDSO, whose address differs from process to process.
        let container = || Container::of(pid, self.space.mappings().last()?.range().start);
        if self.jit.poll(pid, container, files) {
            for (range, ()) in self.unloaded_files.clone().iter() {
                self.uncover_jit_code(range);
            }
        }
        self.jit.advance_to(time, |symbol| add_jit_code(&mut self.space, symbol));
    }
}

fn add_jit_code<A: Arch>(space: &mut AddressSpace<A>, symbol: &JitSymbol) {
    // V8 also lists its builtins, which lie in a module and must stay that module's.
    let module = space.mapping_at(symbol.range().start).map(|mapping| mapping.module());
    if module.is_none_or(|module| module.bytes().is_none()) {
        symbol.add_to(space);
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
