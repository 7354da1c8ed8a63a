//! What to make of the samples, and where to write it.

use std::io::{self, IsTerminal};
use std::path::{Path, PathBuf};

use anyhow::{Context, Result, ensure};

#[derive(clap::Args)]
#[group(skip)]
pub(crate) struct Output {
    /// The kind of profile to write [default: as the name of OUT says]
    #[arg(long, value_enum)]
    format: Option<Format>,
    /// Where to write it; `-` is standard output
    #[arg(short, long, value_name = "OUT")]
    output: Option<PathBuf>,
    /// Leave out inlined functions, files and lines, which is faster
    #[arg(long)]
    pub(crate) no_inline: bool,
    /// Show the tiers of a JIT function apart
    #[arg(long)]
    pub(crate) split_tiers: bool,
    /// How many functions the summary lists
    #[arg(long, value_name = "N", default_value_t = 20)]
    pub(crate) top: usize,
}

#[derive(clap::ValueEnum, Clone, Copy)]
enum Format {
    /// The Firefox Profiler's JSON; to profile.json.gz by default
    Firefox,
    /// One line a stack; to standard output by default
    Folded,
    /// An interactive flame graph; to profile.svg by default
    Svg,
    /// pprof's protocol buffer; to profile.pb.gz by default
    Pprof,
}

pub(super) const STDOUT: &str = "-";

impl Output {
    /// The format and the file to write, or `None` for the summary. They are checked here, before
    /// the samples are gathered, so that a mistake does not cost a long wait.
    pub(crate) fn destination(&self) -> Result<Option<Destination<'_>>> {
        use unwind_profile::Format::{Firefox, Folded, Pprof, Svg};
        let (format, default) = match (self.format, &self.output) {
            (None, None) => return Ok(None),
            (Some(Format::Firefox), _) => (Firefox, "profile.json.gz"),
            (Some(Format::Folded), _) => (Folded, STDOUT),
            (Some(Format::Svg), _) => (Svg, "profile.svg"),
            (Some(Format::Pprof), _) => (Pprof, "profile.pb.gz"),
            (None, Some(path)) => {
                let format = unwind_profile::Format::from_path(path).with_context(|| {
                    format!(
                        "{}: the name does not say which format to write; end it in .svg, .folded, \
                         .json.gz or .pb.gz, or give --format",
                        path.display()
                    )
                })?;
                (format, STDOUT)
            }
        };
        let path = self.output.as_deref().unwrap_or(default.as_ref());
        if path == Path::new(STDOUT) {
            ensure!(
                format != Pprof || !io::stdout().is_terminal(),
                "pprof is binary; give -o a file, or use a pipe"
            );
            return Ok(Some(Destination { format, path }));
        }
        let directory = path.parent().filter(|parent| !parent.as_os_str().is_empty());
        ensure!(
            directory.is_none_or(Path::is_dir),
            "cannot write {}: no such directory",
            path.display()
        );
        Ok(Some(Destination { format, path }))
    }
}

#[derive(Clone, Copy)]
pub(crate) struct Destination<'a> {
    pub(super) format: unwind_profile::Format,
    pub(super) path: &'a Path,
}

impl Destination<'_> {
    #[cfg(target_os = "linux")]
    pub(crate) fn flame_graph() -> Self {
        Self { format: unwind_profile::Format::Svg, path: Path::new("profile.svg") }
    }

    pub(crate) fn shows_times(self) -> bool {
        self.format == unwind_profile::Format::Firefox
    }
}
