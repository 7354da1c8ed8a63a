//! The arguments that say which recording, samples and binaries to use.

use std::io;
use std::path::{Path, PathBuf};
use std::sync::Arc;

use anyhow::{Context, Result, anyhow, ensure};
use unwind_perf::{Options, Recording};
use unwind_process::{BuildIdStore, Loader};

use super::selection::Selection;
use crate::debuginfod::Debuginfod;

/// The arguments that every command shares.
#[derive(clap::Args, Clone)]
#[group(skip)]
pub(crate) struct Input {
    /// The recording; `-` is standard input
    #[arg(default_value = "perf.data")]
    pub(crate) file: PathBuf,
    #[command(flatten)]
    pub(super) selection: Selection,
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

impl Input {
    pub(crate) fn name(&self) -> String {
        if self.is_stdin() { "standard input".into() } else { self.file.display().to_string() }
    }

    fn is_stdin(&self) -> bool {
        self.file == Path::new("-")
    }

    pub(crate) fn has_sysroot(&self) -> bool {
        self.sysroot.is_some()
    }

    pub(crate) fn loader(&self) -> Loader {
        let loader = debuginfod().into_iter().fold(Loader::new(), Loader::with_store);
        self.debug_dir.iter().fold(loader, Loader::with_debug_directory)
    }

    pub(super) fn open_recording(&self) -> Result<Recording> {
        for directory in self.sysroot.iter().chain(&self.buildid_dir).chain(&self.debug_dir) {
            ensure!(directory.is_dir(), "{}: not a directory", directory.display());
        }
        let recording = if self.is_stdin() {
            Recording::from_reader(io::stdin())
        } else {
            Recording::open(&self.file)
        };
        let recording = recording.map_err(|error| match error {
            unwind_perf::Error::Io(error) if error.kind() == io::ErrorKind::NotFound => anyhow!(
                "no such file; name a recording, `-` for standard input, or make one with \
                 `perf record --call-graph dwarf -- COMMAND`"
            ),
            error => error.into(),
        });
        recording.with_context(|| self.name())
    }

    pub(super) fn options(&self) -> Options {
        let options = self.sysroot.iter().fold(Options::new(), Options::with_sysroot);
        let options = debuginfod().into_iter().fold(options, Options::with_store);
        let options = self.buildid_dir.iter().fold(options, Options::with_build_id_cache);
        self.debug_dir.iter().fold(options, Options::with_debug_directory)
    }
}

fn debuginfod() -> Option<Arc<dyn BuildIdStore>> {
    Some(Arc::new(Debuginfod::from_environment()?))
}
