//! The arguments that say where binaries and debug files are.

use std::path::PathBuf;
use std::sync::Arc;

use anyhow::{Result, ensure};
use unwind_perf::Options;
use unwind_process::{BuildIdStore, Loader};

use crate::debuginfod::Debuginfod;

#[derive(clap::Args, Clone)]
#[group(skip)]
pub(crate) struct Binaries {
    /// A copy of the recorded machine's files
    #[arg(long, value_name = "DIR", help_heading = "Binaries")]
    sysroot: Option<PathBuf>,
    /// perf's build-id cache [default: $PERF_BUILDID_DIR, or ~/.debug]
    #[arg(long, value_name = "DIR", help_heading = "Binaries")]
    buildid_dir: Option<PathBuf>,
    /// Another place for separate debug files, besides /usr/lib/debug; may be repeated
    #[arg(long, value_name = "DIR", help_heading = "Binaries")]
    debug_dir: Vec<PathBuf>,
}

impl Binaries {
    pub(crate) fn check(&self) -> Result<()> {
        for directory in self.sysroot.iter().chain(&self.buildid_dir).chain(&self.debug_dir) {
            ensure!(directory.is_dir(), "{}: not a directory", directory.display());
        }
        Ok(())
    }

    pub(crate) fn has_sysroot(&self) -> bool {
        self.sysroot.is_some()
    }

    pub(crate) fn loader(&self) -> Loader {
        let loader = debuginfod().into_iter().fold(Loader::new(), Loader::with_store);
        self.debug_dir.iter().fold(loader, Loader::with_debug_directory)
    }

    pub(crate) fn options(&self) -> Options {
        let options = self.sysroot.iter().fold(Options::new(), Options::with_sysroot);
        let options = debuginfod().into_iter().fold(options, Options::with_store);
        let options = self.buildid_dir.iter().fold(options, Options::with_build_id_cache);
        self.debug_dir.iter().fold(options, Options::with_debug_directory)
    }
}

fn debuginfod() -> Option<Arc<dyn BuildIdStore>> {
    Some(Arc::new(Debuginfod::from_environment()?))
}
