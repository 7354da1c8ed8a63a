//! The cache that gdb, elfutils and other clients of debuginfod share.

use std::env;
use std::path::{Path, PathBuf};

use unwind_process::Module;

/// A file that debuginfod may have.
pub(super) struct Wanted<'a> {
    pub(super) build_id: &'a [u8],
    /// `debuginfo` or `executable`.
    pub(super) kind: &'static str,
}

impl Wanted<'_> {
    /// Its place in the cache, and below a server's `buildid`.
    pub(super) fn relative_path(&self) -> String {
        let id: String = self.build_id.iter().map(|byte| format!("{byte:02x}")).collect();
        format!("{id}/{}", self.kind)
    }

    /// Whether `path` holds all of this build's file.
    pub(super) fn is_at(&self, path: &Path) -> bool {
        Module::open(path).is_ok_and(|file| self.is(&file))
    }

    pub(super) fn is(&self, file: &Module) -> bool {
        file.build_id() == Some(self.build_id) && !file.is_cut_short()
    }
}

/// Where elfutils has the cache.
pub(super) fn directory() -> Option<PathBuf> {
    let variable = |name| env::var_os(name).filter(|value| !value.is_empty()).map(PathBuf::from);
    let of_old_versions = || Some(env::home_dir()?.join(".debuginfod_client_cache"));
    let caches = || variable("XDG_CACHE_HOME").or_else(|| Some(env::home_dir()?.join(".cache")));
    variable("DEBUGINFOD_CACHE_PATH")
        .or_else(|| of_old_versions().filter(|directory| directory.is_dir()))
        .or_else(|| Some(caches()?.join("debuginfod_client")))
}
