//! One process's code, as its mappings and JIT files change.

use std::ops::Range;
use std::path::{Path, PathBuf};

use rangemap::RangeSet;
use unwind_core::Arch;
use unwind_process::{AddressSpace, Module};

use crate::format::record::Mmap;
use crate::jit::{JitFiles, is_jitdump};
use crate::sources::Sources;

pub(crate) struct Process<A: Arch> {
    pub(crate) space: AddressSpace<A>,
    pub(crate) jit: JitFiles,
    /// The first file that was mapped, which is never unloaded.
    program: Option<Module>,
    /// What this process mapped itself. A child starts afresh, so that a fork copies nothing.
    anonymous_code: RangeSet<u64>,
    has_anonymous_code: bool,
    /// Where the highest mapping so far ends; 0 for a kernel thread.
    pub(crate) highest_address: u64,
}

impl<A: Arch> Process<A> {
    pub(crate) fn new() -> Self {
        Self {
            space: AddressSpace::default(),
            jit: JitFiles::default(),
            program: None,
            anonymous_code: RangeSet::new(),
            has_anonymous_code: false,
            highest_address: 0,
        }
    }

    pub(crate) fn fork(&self) -> Self {
        Self {
            space: self.space.fork(),
            jit: self.jit.fork(),
            program: self.program.clone(),
            anonymous_code: RangeSet::new(),
            has_anonymous_code: self.has_anonymous_code,
            highest_address: self.highest_address,
        }
    }

    pub(crate) fn map(&mut self, mmap: &Mmap, build_id: Option<&[u8]>, sources: &mut Sources) {
        let range = mmap.start..mmap.end;
        if range.is_empty() {
            return;
        }
        self.highest_address = self.highest_address.max(range.end);
        if is_anonymous(mmap.path) {
            return self.map_anonymous(range, mmap.executable);
        }
        self.anonymous_code.remove(range.clone());
        let path = to_path(mmap.path);
        if is_jitdump(&path) {
            self.jit.announce_dump(&path);
            self.space.unmap(range);
        } else if mmap.executable {
            self.map_file(range, mmap.file_offset, &path, build_id, sources);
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
        sources: &mut Sources,
    ) {
        let mut module = sources.module(path, offset, build_id);
        if let Err(problem) = self.space.map_module(range.clone(), offset, &module) {
            module = sources.stand_in(path, build_id, problem);
            // A stand-in has no segments or architecture to disagree with.
            let _ = self.space.map_module(range, offset, &module);
        }
        self.program.get_or_insert(module);
    }

    fn map_anonymous(&mut self, range: Range<u64>, executable: bool) {
        // Programs move their own text to huge pages; the code stays the same.
        let covered = self.space.mapping_at(range.start).filter(|at| range.end <= at.range().end);
        if covered.is_some_and(|at| Some(at.module()) == self.program.as_ref()) {
            return;
        }
        // Each mprotect reports its whole region again. JITs use it to flip pages between writable
        // and executable, so what is known of the code there must survive.
        for gap in self.anonymous_code.gaps(&range) {
            if executable {
                self.space.map_anonymous(gap);
            } else {
                self.space.unmap(gap);
            }
        }
        if executable {
            self.anonymous_code.insert(range);
            self.has_anonymous_code = true;
        }
    }

    /// Brings JIT code up to the time of a sample.
    pub(crate) fn advance_to(&mut self, time: u64, pid: i32, sources: &Sources) {
        // This keeps a stale map of an earlier process with this pid from being read.
        if !self.has_anonymous_code {
            return;
        }
        self.jit.poll(pid, sources);
        self.jit.advance_to(time, |start, code| {
            // V8 also lists its builtins, which lie in a module.
            if self.space.mapping_at(start).is_none() {
                self.space.map_code(start, code);
            }
        });
    }
}

fn is_anonymous(path: &[u8]) -> bool {
    const PREFIXES: [&[u8]; 6] =
        [b"//", b"/anon_hugepage", b"/dev/zero", b"/dev/ashmem", b"/memfd:", b"/SYSV"];
    path != b"[vdso]"
        && (!path.starts_with(b"/") || PREFIXES.iter().any(|prefix| path.starts_with(prefix)))
}

fn to_path(bytes: &[u8]) -> PathBuf {
    #[cfg(unix)]
    return <std::ffi::OsStr as std::os::unix::ffi::OsStrExt>::from_bytes(bytes).into();
    #[cfg(not(unix))]
    String::from_utf8_lossy(bytes).into_owned().into()
}
