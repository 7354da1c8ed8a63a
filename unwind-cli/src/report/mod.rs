//! `unwind report`: a summary, or a profile file.

mod arguments;
mod collector;
mod compiled_tables;
mod health;
mod output;
mod runtime_advice;
mod stop_reason;
mod summary;
mod threads;
mod write;

use std::io;
use std::time::SystemTime;

use anyhow::{Context, Result, ensure};
use unwind_perf::Event;
use unwind_profile::Unit;

use crate::message::print_message;
use crate::read::{Input, for_each_stack};
pub(crate) use arguments::Arguments;
pub(crate) use collector::{Collector, Subject};
pub(crate) use output::Destination;
#[cfg(target_os = "linux")]
pub(crate) use output::Output;
pub(crate) use stop_reason::Circumstances;

pub(crate) fn run(arguments: &Arguments) -> Result<()> {
    let destination = arguments.output.destination()?;
    if let Some(Destination { path, .. }) = destination {
        let is_input = path
            .canonicalize()
            .is_ok_and(|path| arguments.input.file.canonicalize().ok() == Some(path));
        ensure!(!is_input, "{} is the recording itself; give -o another name", path.display());
    }
    let session = arguments.input.open()?.with_progress();
    let events = session.recording.events().to_vec();
    let shown = session.events.clone();
    let keeps_times = destination.is_some_and(Destination::shows_times);

    // Counts of different events cannot be added, so the first event that has samples is shown.
    let mut sampled = vec![false; events.len()];
    let mut collector: Option<(usize, Collector)> = None;
    let lost = for_each_stack(session, |stack| {
        let index = shown[stack.info.event].first_part;
        sampled[index] = true;
        collector.take_if(|(later, _)| index < *later);
        let (event_index, collector) = collector.get_or_insert_with(|| {
            let subject = subject(&arguments.input, &events[index], &shown[index].name);
            (index, Collector::new(subject, &arguments.output, keeps_times))
        });
        if *event_index == index {
            collector.add(stack);
        }
        Ok(())
    })?;
    let (event_index, collector) = collector.context("no samples")?;
    let written = arguments.input.file.metadata().and_then(|file| file.modified());
    let findings = collector.finish(written.unwrap_or_else(|_| SystemTime::now()), lost);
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

    match destination {
        None => findings.print_summary(&mut io::stdout().lock(), arguments.output.top)?,
        Some(destination) => destination.write(&findings)?,
    }
    // The process is about to end, and freeing every name would only delay that.
    std::mem::forget(findings);
    Ok(())
}

fn subject(input: &Input, event: &Event, event_name: &str) -> Subject {
    let unit = if event.is_off_cpu() {
        Unit::WallNanoseconds
    } else if event.counts_nanoseconds() {
        Unit::CpuNanoseconds
    } else {
        Unit::Events(event_name.into())
    };
    let circumstances = Circumstances {
        copy_size: event.stack_size(),
        has_monotonic_clock: event.uses_monotonic_clock(),
        has_sysroot: input.binaries.has_sysroot(),
        is_live: false,
    };
    let (title, event, is_off_cpu) = (input.name(), event_name.into(), event.is_off_cpu());
    Subject { title, event, unit, is_off_cpu, circumstances }
}
