//! What `unwind report` prints when it is given no format.

use std::io::{self, Write};
use std::path::Path;

use unwind_perf::Event;
use unwind_profile::HotFunction;

use super::Arguments;
use super::collector::Findings;
use crate::text::{file_name, percent, printable};

/// C++ names run to thousands of characters.
const LONGEST_NAME: usize = 100;

pub(super) fn print(
    out: &mut impl Write,
    arguments: &Arguments,
    event: &Event,
    event_name: &str,
    Findings { profile, health, threads }: &Findings,
) -> io::Result<()> {
    let total = profile.total_weight();
    let amount = match total as f64 / 1e9 {
        seconds if event.is_off_cpu() => format!("{seconds:.3} s off the CPU"),
        seconds if event.counts_nanoseconds() => format!("{seconds:.3} s"),
        _ => format!("{total} events"),
    };
    let (file, samples) = (arguments.input.name(), health.samples);
    let heading = format!("{file}: {samples} samples of {event_name} ({amount})");
    writeln!(out, "{}\n", printable(&heading))?;

    let mut functions = profile.hottest_functions();
    functions.retain(|function| function.self_weight() > 0);
    print_functions(out, "Hottest functions", functions.iter().take(arguments.top), total)?;
    let scripts = profile.hottest_script_functions();
    if !scripts.is_empty() {
        let heading = "Hottest script functions, with the native code that they run";
        print_functions(out, heading, scripts.iter().take(arguments.top), total)?;
    }
    threads.print(out, total)?;
    writeln!(out)?;
    health.print(out)
}

fn print_functions<'a>(
    out: &mut impl Write,
    heading: &str,
    functions: impl Iterator<Item = &'a HotFunction<'a>>,
    total: u64,
) -> io::Result<()> {
    writeln!(out, "{heading}\n{:>8} {:>8}  Function", "Self", "Total")?;
    for function in functions {
        let mut name = function.name().to_owned();
        if let Some((cut, _)) = name.char_indices().nth(LONGEST_NAME) {
            name.replace_range(cut.., "…");
        }
        // A name that several scripts use ends in its file already.
        let script = function.script().map(Path::new);
        let script = script.filter(|script| !name.contains(&format!("{}]", file_name(script))));
        if let Some(file) = function.module().map(|module| module.path()).or(script) {
            name += &format!("  ({})", file_name(file));
        }
        let (own, all) =
            (percent(function.self_weight(), total), percent(function.total_weight(), total));
        writeln!(out, "{own:>8} {all:>8}  {}", printable(&name))?;
    }
    writeln!(out)
}
