//! The files that a recording refers to, and the warnings about them.

use std::cell::RefCell;
use std::collections::{HashMap, VecDeque};
use std::path::{Component, Path, PathBuf};

use unwind_process::{LoadError, Loader, Module};

use crate::{Options, Warning};

/// A path, a build id, and for a library inside an archive its offset.
type ModuleKey = (PathBuf, Option<Vec<u8>>, u64);

/// Opens the binaries and finds the JIT files that records name. It also queues all warnings, since
/// most arise while a sample is borrowed and can change nothing else.
pub(crate) struct ReferencedFiles {
    options: Options,
    loader: Loader,
    /// The directory that holds the recording.
    directory: Option<PathBuf>,
    /// Records arrive as they are made, so their processes may still be writing JIT files.
    pub(crate) is_live: bool,
    /// Records are timed by the clock that jitdumps use, so the two can be compared.
    pub(crate) clock_is_monotonic: bool,
    modules: HashMap<ModuleKey, Module>,
    /// The modules without contents that take the place of files that could not be loaded.
    stand_ins: HashMap<(PathBuf, Option<Vec<u8>>), Module>,
    /// Why each stand-in was needed. Most are in no stack, so a warning waits until one is.
    pending_warnings: RefCell<HashMap<Module, LoadError>>,
    warnings: RefCell<VecDeque<Warning>>,
}

impl ReferencedFiles {
    pub(crate) fn new(
        options: &Options,
        directory: Option<PathBuf>,
        is_live: bool,
        clock_is_monotonic: bool,
    ) -> Self {
        Self {
            loader: options.loader(),
            options: options.clone(),
            directory,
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
    pub(crate) fn module(
        &mut self,
        path: &Path,
        file_offset: u64,
        build_id: Option<&[u8]>,
    ) -> Module {
        let in_archive =
            path.extension().is_some_and(|end| end == "apk" || end == "zip" || end == "jar");
        let key = (
            path.to_owned(),
            build_id.map(<[u8]>::to_vec),
            if in_archive { file_offset } else { 0 },
        );
        if let Some(module) = self.modules.get(&key) {
            return module.clone();
        }
        let loaded = self.loader.load(path, file_offset, build_id);
        let module = loaded.unwrap_or_else(|problem| self.stand_in(path, build_id, problem));
        self.modules.insert(key, module.clone());
        module
    }

    /// A module with a name and a build id, but no contents.
    pub(crate) fn stand_in(
        &mut self,
        path: &Path,
        build_id: Option<&[u8]>,
        problem: LoadError,
    ) -> Module {
        let key = (path.to_owned(), build_id.map(<[u8]>::to_vec));
        let stand_in = self.stand_ins.entry(key).or_insert_with(|| {
            let module = Module::missing(path, build_id);
            self.pending_warnings.get_mut().insert(module.clone(), problem);
            module
        });
        stand_in.clone()
    }

    /// Warns of those of `modules` that are stand-ins, unless that was done before.
    pub(crate) fn warn_of_stand_ins<'a>(&self, modules: impl Iterator<Item = &'a Module>) {
        let mut pending_warnings = self.pending_warnings.borrow_mut();
        if !pending_warnings.is_empty() {
            let problems = modules
                .filter(|module| module.bytes().is_none())
                .filter_map(|module| pending_warnings.remove(module));
            self.warnings.borrow_mut().extend(problems.map(Warning::Binary));
        }
    }

    /// Looks for a perf map or jitdump where the process wrote it, and then beside the recording.
    pub(crate) fn find_jit_file(&self, path: &Path) -> Option<PathBuf> {
        let original = match &self.options.sysroot {
            Some(root) => root.join(
                path.components()
                    .filter(|part| matches!(part, Component::Normal(_)))
                    .collect::<PathBuf>(),
            ),
            None => path.to_owned(),
        };
        let beside = self
            .directory
            .as_ref()
            .zip(path.file_name())
            .map(|(directory, name)| directory.join(name));
        // Opening anything but a regular file could block.
        [original].into_iter().chain(beside).find(|candidate| candidate.is_file())
    }

    pub(crate) fn warn(&self, warning: Warning) {
        self.warnings.borrow_mut().push_back(warning);
    }

    pub(crate) fn next_warning(&self) -> Option<Warning> {
        self.warnings.borrow_mut().pop_front()
    }
}
