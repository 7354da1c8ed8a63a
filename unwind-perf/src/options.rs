//! Where the files of a recording are looked for.

use std::path::PathBuf;
use std::sync::Arc;

use unwind_process::{BuildIdStore, Loader};

/// Where to look for the files that a recording names.
#[derive(Clone, Debug)]
pub struct Options {
    pub(crate) sysroot: Option<PathBuf>,
    pub(crate) build_id_cache: Option<PathBuf>,
    debug_directories: Vec<PathBuf>,
    store: Option<Arc<dyn BuildIdStore>>,
}

impl Default for Options {
    fn default() -> Self {
        Self::new()
    }
}

impl Options {
    /// Takes paths as they are, and uses perf's build-id cache: `$PERF_BUILDID_DIR` or `~/.debug`.
    pub fn new() -> Self {
        let cache = std::env::var_os("PERF_BUILDID_DIR").map(PathBuf::from);
        let build_id_cache = cache.or_else(|| Some(std::env::home_dir()?.join(".debug")));
        Self { sysroot: None, build_id_cache, debug_directories: Vec::new(), store: None }
    }

    /// Looks for every path below `directory`, a copy of the recorded machine's files.
    #[must_use]
    pub fn with_sysroot(mut self, directory: impl Into<PathBuf>) -> Self {
        self.sysroot = Some(directory.into());
        self
    }

    /// Uses another build-id cache, such as an unpacked `perf archive`.
    #[must_use]
    pub fn with_build_id_cache(mut self, directory: impl Into<PathBuf>) -> Self {
        self.build_id_cache = Some(directory.into());
        self
    }

    /// Adds a place for separate debug files, besides `/usr/lib/debug`.
    #[must_use]
    pub fn with_debug_directory(mut self, directory: impl Into<PathBuf>) -> Self {
        self.debug_directories.push(directory.into());
        self
    }

    /// Asks `store` for the binaries and debug files that are found nowhere else.
    #[must_use]
    pub fn with_store(mut self, store: Arc<dyn BuildIdStore>) -> Self {
        self.store = Some(store);
        self
    }

    /// A loader that looks in these places.
    pub fn loader(&self) -> Loader {
        let loader = self.sysroot.iter().fold(Loader::new(), Loader::with_sysroot);
        let loader = self.store.iter().cloned().fold(loader, Loader::with_store);
        let loader = self.build_id_cache.iter().fold(loader, Loader::with_build_id_cache);
        self.debug_directories.iter().fold(loader, Loader::with_debug_directory)
    }
}
