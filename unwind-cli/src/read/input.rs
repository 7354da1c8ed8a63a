//! The arguments that say which recording, samples and binaries to use.

use std::io;
use std::path::{Path, PathBuf};

use anyhow::{Context, Result, anyhow, bail, ensure};
use unwind_perf::{Event, Options, Recording};

/// The arguments that every command shares.
#[derive(clap::Args, Clone)]
#[group(skip)]
pub(crate) struct Input {
    /// The recording; `-` is standard input
    #[arg(default_value = "perf.data")]
    pub(crate) file: PathBuf,
    /// Only the samples of these processes
    #[arg(long, value_delimiter = ',', help_heading = "Samples")]
    pid: Vec<i32>,
    /// Only the samples of these threads
    #[arg(long, value_delimiter = ',', help_heading = "Samples")]
    tid: Vec<i32>,
    /// Only the samples of this event, such as `cycles` or `page-faults`
    #[arg(long, value_name = "NAME", help_heading = "Samples")]
    event: Option<String>,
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

    pub(crate) fn loader(&self) -> unwind_process::Loader {
        self.debug_dir.iter().fold(Default::default(), unwind_process::Loader::with_debug_directory)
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

    pub(super) fn allows(&self, pid: i32, tid: i32) -> bool {
        let allows = |ids: &[i32], id| ids.is_empty() || ids.contains(&id);
        allows(&self.pid, pid) && allows(&self.tid, tid)
    }

    /// Says of each event whether `--event` asks for it.
    pub(super) fn select_events(&self, events: &[Event]) -> Result<Vec<bool>> {
        let Some(wanted) = &self.event else { return Ok(vec![true; events.len()]) };
        // Modifiers may be left out: `cycles` is `cycles:u`.
        let matches = |event: &Event| {
            event
                .name()
                .strip_prefix(wanted)
                .is_some_and(|rest| rest.is_empty() || rest.starts_with([':', '/']))
        };
        if !events.iter().any(matches) {
            let names: Vec<_> = events.iter().map(Event::name).collect();
            bail!("{} has no event `{wanted}`; it has {}", self.name(), names.join(", "));
        }
        Ok(events.iter().map(matches).collect())
    }

    pub(super) fn options(&self) -> Options {
        let options = self.sysroot.iter().fold(Options::new(), Options::with_sysroot);
        let options = self.buildid_dir.iter().fold(options, Options::with_build_id_cache);
        self.debug_dir.iter().fold(options, Options::with_debug_directory)
    }
}
