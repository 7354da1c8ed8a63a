//! What `unwind report` prints when it is given no format.

use std::io::{self, Write};

use unwind_perf::Event;
use unwind_profile::Profile;

use super::Arguments;
use super::health::Health;
use crate::text::{file_name, percent, printable};

/// C++ names run to thousands of characters.
const LONGEST_NAME: usize = 100;

pub(super) fn print(
    out: &mut impl Write,
    arguments: &Arguments,
    event: &Event,
    profile: &Profile,
    health: &Health,
    lost: u64,
) -> io::Result<()> {
    let total = profile.total_weight();
    let amount = if event.counts_nanoseconds() {
        format!("{:.3} s", total as f64 / 1e9)
    } else {
        format!("{total} events")
    };
    let heading = format!(
        "{}: {} samples of {} ({amount})",
        arguments.input.name(),
        health.samples,
        event.name()
    );
    writeln!(
        out,
        "{}\n\nHottest functions\n{:>8} {:>8}  Function",
        printable(&heading),
        "Self",
        "Total"
    )?;
    let functions = profile.hottest_functions();
    for function in
        functions.iter().filter(|function| function.self_weight() > 0).take(arguments.top)
    {
        let mut name = function.name().to_owned();
        if let Some((cut, _)) = name.char_indices().nth(LONGEST_NAME) {
            name.replace_range(cut.., "…");
        }
        if let Some(module) = function.module() {
            name += &format!("  ({})", file_name(module.path()));
        }
        let (own, all) =
            (percent(function.self_weight(), total), percent(function.total_weight(), total));
        writeln!(out, "{own:>8} {all:>8}  {}", printable(&name))?;
    }
    writeln!(out)?;
    health.print(out, lost)
}
