//! `unwind record`: a profile of a command or a running process.

use std::ffi::OsString;
use std::io;
use std::os::unix::process::ExitStatusExt;
use std::process::{Child, Command, ExitCode};
use std::sync::Arc;
use std::sync::atomic::AtomicBool;
use std::time::{Duration, Instant, SystemTime};

use anyhow::{Context, Result};
use rustix::process::{Pid, Signal, kill_process};
use signal_hook::consts::{SIGINT, SIGTERM};
use unwind_profile::Unit;
use unwind_remote::{Process, Recorder, Summary};

use crate::message::{print_message, sample_counter};
use crate::read::{Binaries, Feed, pipe};
use crate::report::{Circumstances, Collector, Destination, Output, Subject};

/// Ctrl-C reaches the command too, which may take this long to end by itself.
const GRACE: Duration = Duration::from_secs(1);

#[derive(clap::Args)]
#[command(after_help = "\
Examples:
  unwind record -- ./program                 a flame graph in profile.svg, and a summary
  unwind record -o a.json.gz -- make -j8     for https://profiler.firefox.com
  unwind record --pid 4242 --seconds 10
  unwind record --wall -- ./server           the time that threads wait counts too")]
pub(crate) struct Arguments {
    /// The command to run
    #[arg(required_unless_present = "pid", trailing_var_arg = true)]
    command: Vec<OsString>,
    /// Sample this running process instead
    #[arg(short, long, conflicts_with = "command", value_parser = clap::value_parser!(i32).range(1..))]
    pid: Option<i32>,
    /// End the recording after so many seconds
    #[arg(long, value_name = "S", value_parser = parse_seconds)]
    seconds: Option<Duration>,
    /// Samples a second for each thread
    #[arg(short = 'F', long, value_name = "HZ", default_value_t = 1000, value_parser = clap::value_parser!(u32).range(1..=10_000))]
    frequency: u32,
    /// Sample waiting threads too, and weigh by the time that passes
    #[arg(long)]
    wall: bool,
    #[command(flatten)]
    output: Output,
    #[command(flatten)]
    binaries: Binaries,
}

fn parse_seconds(text: &str) -> Result<Duration> {
    let seconds = text.parse().ok().and_then(|it| Duration::try_from_secs_f64(it).ok());
    seconds.filter(|it| !it.is_zero()).context("expected a positive number, such as 10 or 0.5")
}

/// Gives the command's exit status.
pub(crate) fn run(arguments: Arguments) -> Result<ExitCode> {
    let destination = arguments.output.destination()?.unwrap_or_else(Destination::flame_graph);
    let recorder = arguments.recorder()?;
    let subject = arguments.subject();
    let mut collector = Collector::new(subject, &arguments.output, destination.shows_times());
    let (pid, words, mut has_samples) = (arguments.pid, arguments.command.clone(), false);
    let (child, summary) = pipe(
        move |feed| record(&recorder, pid, &words, feed),
        |stack| {
            has_samples = true;
            collector.add(stack);
            Ok(())
        },
    )?;
    let findings = collector.finish(SystemTime::now(), summary.lost());
    summary.warnings().iter().for_each(|warning| print_message("warning", warning));
    let written = if has_samples {
        // Standard output is the command's.
        let _ = findings.print_summary(&mut io::BufWriter::new(io::stderr()), arguments.output.top);
        destination.write(&findings)
    } else {
        let advice = if arguments.wall { "" } else { ", or with --wall if it only waits" };
        print_message(
            "warning",
            format_args!("no samples, so nothing was written; record for longer{advice}"),
        );
        Ok(())
    };
    // The process is about to end, and freeing every name would only delay that.
    std::mem::forget(findings);
    let status = child.map_or(Ok(ExitCode::SUCCESS), end);
    written.and(status)
}

impl Arguments {
    fn recorder(&self) -> Result<Recorder> {
        self.binaries.check()?;
        let is_interrupted = Arc::new(AtomicBool::new(false));
        for signal in [SIGINT, SIGTERM] {
            signal_hook::flag::register(signal, is_interrupted.clone())?;
        }
        let recorder = Recorder::new()
            .with_frequency(self.frequency)
            .with_wall_clock(self.wall)
            .with_stop_flag(is_interrupted)
            .with_options(self.binaries.options());
        Ok(self.seconds.into_iter().fold(recorder, Recorder::with_duration))
    }

    fn subject(&self) -> Subject {
        let command = || self.command.join(" ".as_ref()).to_string_lossy().into_owned();
        let (event, unit) = match self.wall {
            true => ("wall-clock", Unit::WallNanoseconds),
            false => ("cpu-clock", Unit::CpuNanoseconds),
        };
        let circumstances = Circumstances {
            copy_size: None,
            has_monotonic_clock: true,
            has_sysroot: self.binaries.has_sysroot(),
            is_live: true,
        };
        let title = self.pid.map_or_else(command, |pid| format!("process {pid}"));
        Subject { title, event: event.into(), unit, is_off_cpu: false, circumstances }
    }
}

fn record(
    recorder: &Recorder,
    pid: Option<i32>,
    words: &[OsString],
    feed: &mut Feed,
) -> Result<(Option<Child>, Summary)> {
    let counter = sample_counter();
    let add = |stack: &unwind_remote::Stack<'_>| {
        feed.add_stack(stack, None);
        counter.inc(1);
    };
    let recorded = match pid {
        Some(pid) => Process::open(pid)
            .and_then(|it| recorder.record_process(&it, add))
            .map(|it| (None, it))
            .map_err(Into::into),
        None => recorder
            .record_command(Command::new(&words[0]).args(&words[1..]), add)
            .map(|(child, summary)| (Some(child), summary))
            .with_context(|| format!("cannot record {}", words[0].display())),
    };
    counter.finish_and_clear();
    recorded
}

/// Waits for the command, and asks it to end if it has outlived the recording.
fn end(mut child: Child) -> Result<ExitCode> {
    let start = Instant::now();
    while child.try_wait()?.is_none() && start.elapsed() < GRACE {
        std::thread::sleep(Duration::from_millis(10));
    }
    if child.try_wait()?.is_none() {
        kill_process(Pid::from_child(&child), Signal::TERM)?;
    }
    let status = child.wait()?;
    // As a shell does, this gives 128 plus the number of a fatal signal.
    Ok(ExitCode::from(status.code().or(status.signal().map(|it| 128 + it)).unwrap_or(1) as u8))
}
