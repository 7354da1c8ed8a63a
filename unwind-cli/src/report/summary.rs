//! What `unwind report` prints when it is given no format, and `unwind record` always.

use std::io::{self, Write};
use std::path::Path;

use unwind_profile::{HotFunction, Unit};

use super::collector::Findings;
use crate::text::{file_name, percent, printable};

/// C++ names run to thousands of characters.
const LONGEST_NAME: usize = 100;

impl Findings {
    /// Lists the `top` functions.
    pub(crate) fn print_summary(&self, out: &mut impl Write, top: usize) -> io::Result<()> {
        let Self { subject, profile, health, threads } = self;
        let total = profile.total_weight();
        let amount = match total as f64 / 1e9 {
            seconds if subject.is_off_cpu => format!("{seconds:.3} s off the CPU"),
            _ if matches!(subject.unit, Unit::Events(_)) => format!("{total} events"),
            seconds => format!("{seconds:.3} s"),
        };
        let (title, samples, event) = (&subject.title, health.samples, &subject.event);
        let heading = format!("{title}: {samples} samples of {event} ({amount})");
        writeln!(out, "{}\n", printable(&heading))?;

        let mut functions = profile.hottest_functions();
        functions.retain(|function| function.self_weight() > 0);
        print_functions(out, "Hottest functions", functions.iter().take(top), total)?;
        let scripts = profile.hottest_script_functions();
        if !scripts.is_empty() {
            let heading = "Hottest script functions, with the native code that they run";
            print_functions(out, heading, scripts.iter().take(top), total)?;
        }
        threads.print(out, total)?;
        writeln!(out)?;
        health.print(out)
    }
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
