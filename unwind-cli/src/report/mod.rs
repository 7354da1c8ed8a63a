//! `unwind report`: a summary, or a profile file.

mod collector;
mod health;
mod summary;

use std::io::{self, IsTerminal};
use std::path::{Path, PathBuf};
use std::time::SystemTime;

use anyhow::{Context, Result, ensure};

use crate::read::{Input, for_each_stack};
use crate::tell;
use collector::Collector;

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
    no_inline: bool,
    /// Show the tiers of a JIT function apart
    #[arg(long)]
    split_tiers: bool,
    /// How many functions the summary lists
    #[arg(long, value_name = "N", default_value_t = 20)]
    top: usize,
    #[command(flatten)]
    input: Input,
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

const STDOUT: &str = "-";

impl Arguments {
    /// Checked before the recording is read, which may take long.
    fn destination(&self) -> Result<Option<(unwind_profile::Format, &Path)>> {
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

pub(crate) fn run(arguments: &Arguments) -> Result<()> {
    let destination = arguments.destination()?;
    let session = arguments.input.open()?.with_progress();
    let events = session.recording.events().to_vec();
    let keeps_times = matches!(destination, Some((unwind_profile::Format::Firefox, _)));

    // Counts of different events cannot be added, so the first event that has samples is shown.
    let mut sampled = vec![false; events.len()];
    let mut collector: Option<Collector> = None;
    let lost = for_each_stack(session, |stack| {
        let index = stack.facts.event;
        sampled[index] = true;
        collector.take_if(|later| index < later.event_index);
        let collector = collector
            .get_or_insert_with(|| Collector::new(arguments, index, &events[index], keeps_times));
        if collector.event_index == index {
            collector.add(stack);
        }
        Ok(())
    })?;
    let collector = collector.context("no samples")?;
    let event_index = collector.event_index;
    let written = arguments.input.file.metadata().and_then(|file| file.modified());
    let (profile, health) = collector.finish(written.unwrap_or_else(|_| SystemTime::now()));
    let event = &events[event_index];
    let others: Vec<_> =
        (event_index + 1..events.len()).filter(|&i| sampled[i]).map(|i| events[i].name()).collect();
    if !others.is_empty() {
        tell(
            "note",
            format_args!("this is {}; use --event for {}", event.name(), others.join(", ")),
        );
    }

    match destination {
        None => {
            summary::print(&mut io::stdout().lock(), arguments, event, &profile, &health, lost)?
        }
        Some((format, path)) if path == Path::new(STDOUT) => {
            profile
                .write(format, io::stdout().lock())
                .context("cannot write to standard output")?;
        }
        Some((format, path)) => {
            profile
                .save(format, path)
                .with_context(|| format!("cannot write {}", path.display()))?;
            let (samples, complete) = (health.samples, health.complete_share());
            tell(
                "wrote",
                format_args!(
                    "{} ({samples} samples, {complete} complete); {}",
                    path.display(),
                    how_to_open(format)
                ),
            );
        }
    }
    // The process is about to end, and freeing every name would only delay that.
    std::mem::forget(profile);
    Ok(())
}

fn how_to_open(format: unwind_profile::Format) -> &'static str {
    match format {
        unwind_profile::Format::Svg => "open it in a browser",
        unwind_profile::Format::Firefox => "load it at https://profiler.firefox.com",
        unwind_profile::Format::Pprof => "open it with `go tool pprof`",
        _ => "any flame graph tool reads it",
    }
}
