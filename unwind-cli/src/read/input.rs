//! The arguments that say which recording, samples and binaries to use.

use std::io;
use std::path::{Path, PathBuf};

use anyhow::{Context, Result, anyhow};
use unwind_perf::Recording;

use super::binaries::Binaries;
use super::selection::Selection;

/// The arguments of every command that reads a recording.
#[derive(clap::Args, Clone)]
#[group(skip)]
pub(crate) struct Input {
    /// The recording; `-` is standard input
    #[arg(default_value = "perf.data")]
    pub(crate) file: PathBuf,
    #[command(flatten)]
    pub(super) selection: Selection,
    #[command(flatten)]
    pub(crate) binaries: Binaries,
}

impl Input {
    pub(crate) fn name(&self) -> String {
        if self.is_stdin() { "standard input".into() } else { self.file.display().to_string() }
    }

    fn is_stdin(&self) -> bool {
        self.file == Path::new("-")
    }

    pub(super) fn open_recording(&self) -> Result<Recording> {
        self.binaries.check()?;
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
}
