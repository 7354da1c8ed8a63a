//! Opens the files that records name, and warns of those that cannot be relied on.

use std::cell::RefCell;
use std::collections::{HashMap, VecDeque};
use std::fs;
use std::path::{Path, PathBuf};

use rustc_hash::FxHashMap;
use unwind_core::Architecture;
use unwind_process::{LoadError, Loader, Module};

use super::container::{Container, root_of};
use super::identity::{MappedFile, Origin, is_same_file};
use super::in_process;
use crate::format::record::Inode;
use crate::{Options, Warning};

#[derive(PartialEq, Eq, Hash)]
struct ModuleKey {
    path: PathBuf,
    build_id: Option<Vec<u8>>,
    /// Two containers may have different files at one path.
    inode: Option<Inode>,
    offset_in_archive: u64,
    is_narrow_vdso: bool,
}

/// Opens the binaries and finds the JIT files that records name. It also queues all warnings, since
/// most arise while a sample is borrowed and can change nothing else.
pub(crate) struct ReferencedFiles {
    options: Options,
    pub(crate) loader: Loader,
    origin: Origin,
    /// Records arrive as they are made, so their processes may still be writing JIT files.
    pub(crate) is_live: bool,
    /// Records are timed by the clock that jitdumps use, so the two can be compared.
    pub(crate) clock_is_monotonic: bool,
    /// Each file's module, and whether that is beyond doubt.
    modules: HashMap<ModuleKey, (Module, bool)>,
    /// The modules without contents that take the place of files that could not be loaded.
    stand_ins: HashMap<(PathBuf, Option<Vec<u8>>), Module>,
    /// What is wrong with each module. Most are in no stack, so a warning waits until one is.
    pending_warnings: RefCell<FxHashMap<Module, Warning>>,
    warnings: RefCell<VecDeque<Warning>>,
}

impl ReferencedFiles {
    pub(crate) fn new(
        options: &Options,
        architecture: Architecture,
        origin: Origin,
        is_live: bool,
        clock_is_monotonic: bool,
    ) -> Self {
        Self {
            loader: options.loader().with_architecture(architecture),
            options: options.clone(),
            origin,
            is_live,
            clock_is_monotonic,
            modules: HashMap::new(),
            stand_ins: HashMap::new(),
            pending_warnings: RefCell::default(),
            warnings: RefCell::default(),
        }
    }

    pub(crate) fn has_sysroot(&self) -> bool {
        self.options.sysroot.is_some()
    }

    pub(crate) fn build_id_cache(&self) -> Option<&Path> {
        self.options.build_id_cache.as_deref()
    }

    /// The module for a mapped file, or a stand-in. Each file is opened once for all processes.
    pub(crate) fn module(&mut self, file: &MappedFile<'_>) -> Module {
        let in_archive =
            file.path.extension().is_some_and(|end| end == "apk" || end == "zip" || end == "jar");
        let key = ModuleKey {
            path: file.path.to_owned(),
            build_id: file.build_id().map(<[u8]>::to_vec),
            inode: file.mmap.inode,
            offset_in_archive: if in_archive { file.mmap.file_offset } else { 0 },
            is_narrow_vdso: file.mmap.is_narrow_vdso(),
        };
        let (module, is_sure) = match self.modules.get(&key) {
            Some((module, true)) => return module.clone(),
            // The process that first mapped the file may have ended, while this one still runs.
            Some((doubtful, false)) => match self.load_from_own_root(file) {
                Some(module) if !self.has_sysroot() || doubtful.bytes().is_none() => (module, true),
                _ => return doubtful.clone(),
            },
            None => match self.load(file) {
                Ok((module, None)) => (module, true),
                Ok((module, Some(warning))) => {
                    self.pending_warnings.get_mut().insert(module.clone(), warning);
                    (module, false)
                }
                Err(problem) => (self.stand_in(file, problem), false),
            },
        };
        self.modules.insert(key, (module.clone(), is_sure));
        module
    }

    /// A sysroot is the user's choice, so it goes before the process's own root. Our root does not.
    fn load(&self, file: &MappedFile<'_>) -> Result<(Module, Option<Warning>), LoadError> {
        let from_own_root = || Some((self.load_from_own_root(file)?, None));
        let (module, evidence) = if self.has_sysroot() {
            self.load_by_path(file).or_else(|problem| from_own_root().ok_or(problem))?
        } else {
            from_own_root().map_or_else(|| self.load_by_path(file), Ok)?
        };
        let warning = module.local_path().map(Path::to_owned).and_then(|path| match evidence {
            _ if module.is_cut_short() => Some(Warning::BinaryCutShort { path }),
            evidence => Some(Warning::UncheckedBinary { path, evidence: evidence? }),
        });
        Ok((module, warning))
    }

    /// Also gives what speaks against the file that was found.
    fn load_by_path(
        &self,
        file: &MappedFile<'_>,
    ) -> Result<(Module, Option<&'static str>), LoadError> {
        let build_id = file.build_id().filter(|_| !file.is_listed_wrongly(&self.origin));
        let module = self.loader.load(file.path, file.mmap.file_offset, build_id)?;
        let evidence = module.local_path().and_then(|found| match build_id {
            None => file.evidence_against(found, &self.origin),
            Some(_) if self.has_sysroot() || found == file.path => None,
            Some(_) => file.evidence_against_copy(&self.origin),
        });
        Ok((module, evidence))
    }

    /// The file as a running process sees it, if that is the recorded one, and not what we see.
    fn load_from_own_root(&self, file: &MappedFile<'_>) -> Option<Module> {
        if self.is_live && file.mmap.is_narrow_vdso() {
            return in_process::vdso(file);
        }
        let root = root_of(file.mmap.pid);
        let theirs = fs::metadata(root.join(file.path.strip_prefix("/").ok()?)).ok();
        if self.is_live
            && theirs.as_ref().is_none_or(|theirs| file.has_its_inode(theirs) == Some(false))
            && let Some(module) = in_process::deleted(file)
        {
            return Some(module);
        }
        let theirs = theirs?;
        let is_ours = fs::metadata(file.path).is_ok_and(|ours| is_same_file(&ours, &theirs));
        if is_ours || !file.has_its_inode(&theirs).unwrap_or(file.mmap.build_id.is_some()) {
            return None;
        }
        // perf lists one id for a path, which may be that of our file or another container's.
        let options =
            self.options.clone().with_sysroot(root).with_debug_directory("/usr/lib/debug");
        options.loader().load(file.path, file.mmap.file_offset, file.mmap.build_id).ok()
    }

    /// A module with a name and a build id, but no contents.
    pub(crate) fn stand_in(&mut self, file: &MappedFile<'_>, problem: LoadError) -> Module {
        let key = (file.path.to_owned(), file.build_id().map(<[u8]>::to_vec));
        let stand_in = self.stand_ins.entry(key).or_insert_with(|| {
            let module = Module::missing(file.path, file.build_id());
            self.pending_warnings.get_mut().insert(module.clone(), Warning::Binary(problem));
            module
        });
        stand_in.clone()
    }

    /// Warns of what is wrong with any of `modules`, unless that was done before.
    pub(crate) fn warn_of_modules<'a>(&self, modules: impl Iterator<Item = &'a Module>) {
        let mut pending_warnings = self.pending_warnings.borrow_mut();
        if !pending_warnings.is_empty() {
            let due = modules.filter_map(|module| pending_warnings.remove(module));
            self.warnings.borrow_mut().extend(due);
        }
    }

    /// A process names its map by the pid that it sees. A copy may have been given the one we see.
    pub(crate) fn find_perf_map(&self, pid: i32, container: Option<&Container>) -> Option<PathBuf> {
        let path = |pid| PathBuf::from(format!("/tmp/perf-{pid}.map"));
        let inner = container.and_then(|c| self.find_jit_file(&path(c.inner_pid), container));
        inner.or_else(|| self.find_jit_file(&path(pid), None))
    }

    /// Looks for a perf map or jitdump where the process wrote it, and then beside the recording.
    pub(crate) fn find_jit_file(
        &self,
        path: &Path,
        container: Option<&Container>,
    ) -> Option<PathBuf> {
        let local =
            (self.has_sysroot() || container.is_none()).then(|| self.loader.local_path(path));
        let inside = container.map(|c| Loader::new().with_sysroot(&c.root).local_path(path));
        let beside = self.origin.directory.as_ref().zip(path.file_name());
        let beside = beside.map(|(directory, name)| directory.join(name));
        // Opening anything but a regular file could block.
        [local, inside, beside].into_iter().flatten().find(|candidate| candidate.is_file())
    }

    pub(crate) fn warn(&self, warning: Warning) {
        self.warnings.borrow_mut().push_back(warning);
    }

    pub(crate) fn next_warning(&self) -> Option<Warning> {
        self.warnings.borrow_mut().pop_front()
    }
}
