//! From the command line to a recording's samples.

mod pipeline;
mod site;

use std::io;
use std::path::{Path, PathBuf};

use anyhow::{Context, Result, anyhow, bail, ensure};
use indicatif::{ProgressBar, ProgressFinish, ProgressStyle};
use unwind_core::Arch;
use unwind_perf::{Event, Options, Recording, Sample};

pub(crate) use pipeline::{Stack, for_each_stack};
pub(crate) use site::{Place, Site};

/// A stack of 64 KiB, the most that perf copies, holds no more frames than this.
pub(crate) const MAX_FRAMES: usize = 16_384;

/// Calls a function that is generic over the architecture.
macro_rules! for_architecture {
    ($architecture:expr, $function:ident($($argument:expr),*)) => {
        match $architecture {
            unwind_core::Architecture::X86_64 => $function::<unwind_core::X86_64>($($argument),*),
            unwind_core::Architecture::Aarch64 => $function::<unwind_core::Aarch64>($($argument),*),
            unwind_core::Architecture::Arm => $function::<unwind_core::Arm>($($argument),*),
            other => Err(anyhow::anyhow!("this version cannot unwind {other}")),
        }
    };
}
pub(crate) use for_architecture;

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

    pub(crate) fn open(&self) -> Result<Session> {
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
        let recording = recording.with_context(|| self.name())?;
        let events = self.select_events(recording.events())?;
        Ok(Session { recording, events, input: self.clone(), progress: ProgressBar::hidden() })
    }

    fn select_events(&self, events: &[Event]) -> Result<Vec<bool>> {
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

    fn options(&self) -> Options {
        let options = self.sysroot.iter().fold(Options::new(), Options::with_sysroot);
        let options = self.buildid_dir.iter().fold(options, Options::with_build_id_cache);
        self.debug_dir.iter().fold(options, Options::with_debug_directory)
    }
}

/// An open recording, and which of its samples are wanted.
pub(crate) struct Session {
    pub(crate) recording: Recording,
    input: Input,
    events: Vec<bool>,
    progress: ProgressBar,
}

/// Whether to go on to the next sample.
pub(crate) type Flow = std::ops::ControlFlow<()>;

impl Session {
    /// Draws a progress bar if stderr is a terminal.
    pub(crate) fn with_progress(mut self) -> Self {
        let (bar, template) = match self.recording.size() {
            Some(size) => (ProgressBar::new(size), "{wide_bar} {bytes}/{total_bytes}, {eta} left"),
            None => (ProgressBar::new_spinner(), "{spinner} {bytes}"),
        };
        let style =
            ProgressStyle::with_template(template).unwrap_or_else(|_| ProgressStyle::default_bar());
        self.progress = bar.with_style(style).with_finish(ProgressFinish::AndClear);
        self
    }

    /// Visits the wanted samples, each with its place among all of them, and prints the warnings.
    /// Returns how many samples the kernel lost.
    pub(crate) fn for_each_sample<A: Arch>(
        self,
        mut visit: impl FnMut(u64, &Sample<'_, A>) -> Result<Flow>,
    ) -> Result<u64> {
        let Self { recording, input, events, progress } = self;
        let mut samples = recording.samples::<A>(&input.options())?;
        let allows = |ids: &[i32], id| ids.is_empty() || ids.contains(&id);
        let (mut seen, mut wanted) = (0, 0);
        let mut flow = Flow::Continue(());
        while flow.is_continue() {
            match samples.next_sample().with_context(|| input.name())? {
                Some(sample) => {
                    if events[sample.event_index()]
                        && allows(&input.pid, sample.pid())
                        && allows(&input.tid, sample.tid())
                    {
                        flow = visit(seen, &sample)?;
                        wanted += 1;
                    }
                    seen += 1;
                }
                None => flow = Flow::Break(()),
            }
            while let Some(warning) = samples.next_warning() {
                progress.suspend(|| crate::tell("warning", warning));
            }
            if seen % 256 == 0 {
                progress.set_position(samples.bytes_read());
            }
        }
        let name = input.name();
        ensure!(
            seen > 0,
            "{name} has no samples; record for longer, or at a higher frequency (-F)"
        );
        ensure!(
            wanted > 0,
            "none of the {seen} samples in {name} matches --pid, --tid and --event"
        );
        Ok(samples.lost())
    }
}
