//! `unwind script`: every sample's stack.

mod json;
mod layout;
mod perf_text;

use std::io::{self, IsTerminal, Write};

use anyhow::{Context, Result};
use unwind_profile::Symbolizer;

pub(crate) use self::json::Json;
pub(crate) use self::layout::Layout;
use crate::names::Naming;
use crate::read::{Input, Session, for_each_stack};

const WRITE_SIZE: usize = 128 << 10;

#[derive(clap::Args)]
#[command(after_help = "\
Examples:
  unwind script | inferno-collapse-perf > stacks.folded
  unwind script --format json --tid 4242 | jq -r .stop | sort | uniq -c
  perf record --call-graph dwarf -o - -- ./program | unwind script -")]
pub(crate) struct Arguments {
    /// How to print each sample
    #[arg(long, value_enum, default_value_t = Format::Text)]
    format: Format,
    #[command(flatten)]
    naming: Naming,
    #[command(flatten)]
    input: Input,
}

#[derive(clap::ValueEnum, Clone, Copy)]
enum Format {
    /// The layout of `perf script`
    Text,
    /// One object a line
    Json,
}

pub(crate) fn run(arguments: &Arguments) -> Result<()> {
    let mut session = arguments.input.open()?;
    if !io::stdout().is_terminal() && !stdout_may_be_paged() {
        session = session.with_progress();
    }
    let symbolizer = arguments.naming.symbolizer();
    match arguments.format {
        Format::Text => print::<perf_text::PerfText>(session, symbolizer),
        Format::Json => print::<Json>(session, symbolizer),
    }
}

/// Whether standard output may lead to a pager, over whose text a progress bar would be drawn.
fn stdout_may_be_paged() -> bool {
    !std::fs::metadata("/dev/stdout").is_ok_and(|stdout| stdout.is_file())
}

fn print<L: Layout>(session: Session, mut symbolizer: Option<Symbolizer>) -> Result<()> {
    let events = session.recording.events().iter().zip(&session.events);
    let events: Vec<_> = events.map(|(event, shown)| L::event(event, shown)).collect();
    let (mut layout, mut sites, mut pending) = (L::default(), Vec::new(), Vec::new());
    let mut stdout = io::stdout().lock();
    let mut write = |pending: &mut Vec<u8>| {
        let written = stdout.write_all(pending).and_then(|()| stdout.flush());
        pending.clear();
        written.context("cannot write to standard output")
    };
    let result =
        for_each_stack(session, |stack| {
            for site in &stack.sites[sites.len()..] {
                sites.push(layout.site(
                    site,
                    symbolizer.as_mut().map(|symbolizer| site.names(symbolizer)).as_ref(),
                ));
            }
            L::sample(stack, &events[stack.info.event], &sites, &mut pending)?;
            if pending.len() >= WRITE_SIZE { write(&mut pending) } else { Ok(()) }
        });
    write(&mut pending)?;
    // The process is about to end, and freeing every name would only delay that.
    std::mem::forget((symbolizer, sites));
    result.map(drop)
}
