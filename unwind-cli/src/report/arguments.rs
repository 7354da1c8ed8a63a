//! The command line of `unwind report`.

use std::io::{self, IsTerminal};
use std::path::{Path, PathBuf};

use anyhow::{Context, Result, ensure};

use crate::read::Input;

#[derive(clap::Args)]
#[command(after_help = "\
Examples:
  unwind report                          the hottest functions, and how good the stacks are
  unwind report -o flame.svg             a flame graph, for any browser
  unwind report -o profile.json.gz       for https://profiler.firefox.com
  unwind report -o profile.pb.gz         for `go tool pprof`
  unwind report --format folded | grep malloc
  unwind report device.data --sysroot device/ --pid 812")]
pub(crate) struct Arguments {
    /// Write a profile instead of the summary [default: as the name of OUT says]
    #[arg(long, value_enum)]
    format: Option<Format>,
    /// Where to write it; `-` is standard output
    #[arg(short, long, value_name = "OUT")]
    output: Option<PathBuf>,
    /// Leave out inlined functions, files and lines, which is faster
    #[arg(long)]
    pub(super) no_inline: bool,
    /// Show the tiers of a JIT function apart
    #[arg(long)]
    pub(super) split_tiers: bool,
    /// How many functions the summary lists
    #[arg(long, value_name = "N", default_value_t = 20)]
    pub(super) top: usize,
    #[command(flatten)]
    pub(super) input: Input,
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

impl Arguments {
    /// The format and the file to write, or `None` for the summary. They are checked here, before
    /// the recording is read, so that a mistake does not cost a long wait.
    pub(super) fn destination(&self) -> Result<Option<(unwind_profile::Format, &Path)>> {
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
            return Ok(Some((format, path)));
        }
        let directory = path.parent().filter(|parent| !parent.as_os_str().is_empty());
        ensure!(
            directory.is_none_or(Path::is_dir),
            "cannot write {}: no such directory",
            path.display()
        );
        let is_input =
            path.canonicalize().is_ok_and(|path| self.input.file.canonicalize().ok() == Some(path));
        ensure!(!is_input, "{} is the recording itself; give -o another name", path.display());
        Ok(Some((format, path)))
    }
}
