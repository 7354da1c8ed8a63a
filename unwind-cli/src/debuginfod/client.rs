//! Answers a loader's questions, from the cache if it can.

use std::path::{Path, PathBuf};

use unwind_process::BuildIdStore;

use super::cache::{self, Wanted};
use crate::text::file_name;

#[derive(Debug)]
pub(crate) struct Debuginfod {
    cache: PathBuf,
    /// Both the thread that unwinds and the one that names may ask.
    #[cfg(feature = "debuginfod")]
    servers: std::sync::Mutex<super::servers::Servers>,
}

impl Debuginfod {
    /// `None` if there is no place for a cache.
    pub(crate) fn from_environment() -> Option<Self> {
        Some(Self {
            cache: cache::directory()?,
            #[cfg(feature = "debuginfod")]
            servers: super::servers::Servers::from_environment().into(),
        })
    }

    fn find(&self, wanted: &Wanted<'_>, module: &Path) -> Option<PathBuf> {
        // `perf inject --jit` makes thousands of files, which no server can have.
        if wanted.build_id.is_empty() || file_name(module).starts_with("jitted-") {
            return None;
        }
        let path = self.cache.join(wanted.relative_path());
        #[cfg(feature = "debuginfod")]
        if !wanted.is_at(&path) {
            self.servers.lock().ok()?.fetch(wanted, module, &path);
        }
        wanted.is_at(&path).then_some(path)
    }
}

impl BuildIdStore for Debuginfod {
    fn debug_file(&self, build_id: &[u8], wanted_for: &Path) -> Option<PathBuf> {
        self.find(&Wanted { build_id, kind: "debuginfo" }, wanted_for)
    }

    fn binary(&self, build_id: &[u8], wanted_for: &Path) -> Option<PathBuf> {
        self.find(&Wanted { build_id, kind: "executable" }, wanted_for)
    }
}
