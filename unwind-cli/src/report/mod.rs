//! `unwind report`: a summary, or a profile file.

mod arguments;
mod collector;
mod compiled_tables;
mod health;
mod stop_reason;
mod summary;
mod threads;

use std::io;
use std::path::Path;
use std::time::SystemTime;

use anyhow::{Context, Result};
use unwind_perf::Event;

use crate::message::print_message;
use crate::read::for_each_stack;
pub(crate) use arguments::Arguments;
use arguments::STDOUT;
use collector::{Collector, Findings};

pub(crate) fn run(arguments: &Arguments) -> Result<()> {
    let destination = arguments.destination()?;
    let session = arguments.input.open()?.with_progress();
    let events = session.recording.events().to_vec();
    let shown = session.events.clone();
    let keeps_times = matches!(destination, Some((unwind_profile::Format::Firefox, _)));

    // Counts of different events cannot be added, so the first event that has samples is shown.
    let mut sampled = vec![false; events.len()];
    let mut collector: Option<Collector> = None;
    let lost = for_each_stack(session, |stack| {
        let index = shown[stack.info.event].first_part;
        sampled[index] = true;
        collector.take_if(|later| index < later.event_index);
        let collector = collector.get_or_insert_with(|| {
            Collector::new(arguments, index, &events[index], &shown[index].name, keeps_times)
        });
        if collector.event_index == index {
            collector.add(stack);
        }
        Ok(())
    })?;
    let collector = collector.context("no samples")?;
    let event_index = collector.event_index;
    let written = arguments.input.file.metadata().and_then(|file| file.modified());
    let mut findings = collector.finish(written.unwrap_or_else(|_| SystemTime::now()));
    findings.health.lost = lost;
    let (event, name) = (&events[event_index], &shown[event_index].name);
    let others: Vec<_> =
        (event_index + 1..events.len()).filter(|&i| sampled[i]).map(|i| &*shown[i].name).collect();
    if !others.is_empty() {
        let others = others.join(", ");
        print_message("note", format_args!("this is {name}; use --event for {others}"));
    }
    if event.is_context_switch() && !events.iter().any(Event::records_switches) {
        let advice = "to weigh the time off the CPU, record with --switch-events";
        print_message("note", format_args!("this counts switches; {advice}"));
    }

    let Findings { profile, health, .. } = &findings;
    match destination {
        None => summary::print(&mut io::stdout().lock(), arguments, event, name, &findings)?,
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
            print_message(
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
    std::mem::forget(findings);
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
