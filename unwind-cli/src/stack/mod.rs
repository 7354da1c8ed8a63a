//! `unwind stack`: what each thread of a process or a core file is doing.

mod groups;

use std::io::{self, BufWriter, Write};
use std::path::PathBuf;

use anyhow::{Context, Result, ensure};
use unwind_remote::{Core, Warning};

use self::groups::Groups;
use crate::message::print_message;
use crate::names::Naming;
use crate::read::{Binaries, Feed, pipe};
use crate::script::{Json, Layout};

#[derive(clap::Args)]
#[command(after_help = "\
Examples:
  unwind stack --pid 4242                  threads with equal stacks are shown together
  unwind stack core
  unwind stack core --format json          one thread a line, as `unwind script` prints samples
  unwind stack arm.core --sysroot device/ --executable build/program")]
pub(crate) struct Arguments {
    /// An ELF core file
    #[arg(required_unless_present = "pid")]
    core: Option<PathBuf>,
    /// A running process instead, which is stopped for a moment
    #[arg(short, long, conflicts_with_all = ["core", "executable"], value_parser = clap::value_parser!(i32).range(1..))]
    pid: Option<i32>,
    /// How to print the stacks
    #[arg(long, value_enum, default_value_t = Format::Text)]
    format: Format,
    #[command(flatten)]
    naming: Naming,
    #[command(flatten)]
    binaries: Binaries,
    /// The core file's program, if it is no longer where it ran
    #[arg(long, value_name = "FILE", help_heading = "Binaries")]
    executable: Option<PathBuf>,
}

#[derive(clap::ValueEnum, Clone, Copy, PartialEq, Eq)]
enum Format {
    /// Equal stacks once
    Text,
    /// One object for each thread
    Json,
}

pub(crate) fn run(arguments: Arguments) -> Result<()> {
    arguments.binaries.check()?;
    let mut symbolizer = arguments.naming.symbolizer();
    let (format, mut out) = (arguments.format, BufWriter::new(io::stdout().lock()));
    let (mut groups, mut sites, mut line) = (Groups::default(), Vec::new(), Vec::new());
    let warnings = pipe(
        move |feed| arguments.read(feed),
        |stack| {
            for site in &stack.sites[sites.len()..] {
                let names = symbolizer.as_mut().map(|symbolizer| site.names(symbolizer));
                sites.push(match format {
                    Format::Text => groups::describe(site, names.as_ref()),
                    Format::Json => Json.site(site, names.as_ref()),
                });
            }
            line.clear();
            match format {
                Format::Text => groups.add(stack),
                Format::Json => Json::sample(stack, r#""stack""#, &sites, &mut line)?,
            }
            Ok(out.write_all(&line)?)
        },
    )?;
    groups.print(&sites, &mut out)?;
    out.flush()?;
    warnings.iter().for_each(|warning| print_message("warning", warning));
    // The process is about to end, and freeing every name would only delay that.
    std::mem::forget(symbolizer);
    Ok(())
}

impl Arguments {
    fn read(&self, feed: &mut Feed) -> Result<Vec<Warning>> {
        let Some(path) = &self.core else { return self.read_process(feed) };
        let mut core = Core::open(path).with_context(|| path.display().to_string())?;
        if let Some(executable) = &self.executable {
            ensure!(executable.is_file(), "{}: not a file", executable.display());
            core = core.with_executable(executable);
        }
        let mut signal = core.signal();
        Ok(core
            .for_each_stack(&self.binaries.options(), |stack| feed.add_stack(stack, signal.take())))
    }

    #[cfg(target_os = "linux")]
    fn read_process(&self, feed: &mut Feed) -> Result<Vec<Warning>> {
        let process = unwind_remote::Process::open(self.pid.context("no process is named")?)?;
        Ok(process.for_each_stack(&self.binaries.options(), |stack| feed.add_stack(stack, None))?)
    }

    #[cfg(not(target_os = "linux"))]
    fn read_process(&self, _: &mut Feed) -> Result<Vec<Warning>> {
        anyhow::bail!("--pid needs Linux; a core file can be read on any system")
    }
}
