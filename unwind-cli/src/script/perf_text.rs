//! The text layout of `perf script`.

use std::borrow::Cow;
use std::collections::HashMap;
use std::fmt::Write as _;
use std::io::{self, Write};

use stack_merge::MergedFrame;
use unwind_perf::Event;

use super::layout::Layout;
use crate::names::{Function, Names, UNKNOWN};
use crate::read::{ShownEvent, Site, Stack};
use crate::text::printable;

/// Looks like a space, but collapsers do not split on it.
const NO_BREAK_SPACE: &str = "\u{a0}";

#[derive(Default)]
pub(super) struct PerfText {
    /// For each name of a script's function, the file in which it was first seen.
    first_files: HashMap<String, String>,
}

impl PerfText {
    /// The text has no place for a file, so a later function of the same name has it in its name.
    fn distinct_name<'a>(&mut self, site: &Site, function: &'a Function) -> Cow<'a, str> {
        let Some(file) = function.file.as_ref().filter(|_| site.is_jit()) else {
            return function.name.as_str().into();
        };
        let first = self.first_files.entry(function.name.clone()).or_insert_with(|| file.clone());
        if first == file {
            function.name.as_str().into()
        } else {
            format!("{} [{file}]", function.name).into()
        }
    }
}

impl Layout for PerfText {
    /// Collapsers keep the samples of only one name, so the parts of an event must share theirs.
    fn event(_: &Event, shown: &ShownEvent) -> String {
        printable(&shown.name).into_owned()
    }

    fn site(&mut self, site: &Site, names: Option<&Names>) -> String {
        let address = site.address;
        let origin =
            printable(site.origin().as_deref().unwrap_or(UNKNOWN)).replace(' ', NO_BREAK_SPACE);
        let Some(names) = names else { return format!("\t{address:16x} {UNKNOWN} ({origin})\n") };
        let offset = names.offset.map(|offset| format!("+{offset:#x}")).unwrap_or_default();
        let mut text = String::new();
        for (depth, function) in names.functions.iter().enumerate() {
            let origin = if depth + 1 == names.functions.len() { &origin } else { "inlined" };
            let name = self.distinct_name(site, function);
            let _ = writeln!(text, "\t{address:16x} {}{offset} ({origin})", printable(&name));
        }
        text
    }

    fn sample(
        stack: &Stack<'_>,
        event: &str,
        sites: &[String],
        out: &mut Vec<u8>,
    ) -> io::Result<()> {
        let info = &stack.info;
        // A collapser would take a semicolon for the end of a frame.
        match printable(stack.thread_name).replace(';', ":").trim() {
            "" => write!(out, ":{}", info.tid)?,
            // The line would be taken for a comment.
            name if name.starts_with('#') => write!(out, "\\{name}")?,
            name => out.write_all(name.as_bytes())?,
        }
        write!(out, " {:5} ", info.tid)?;
        if let Some(cpu) = info.cpu {
            write!(out, "[{cpu:03}] ")?;
        }
        let (seconds, microseconds) = (info.time / 1_000_000_000, info.time % 1_000_000_000 / 1000);
        writeln!(out, "{seconds:5}.{microseconds:06}: {:10} {event}: ", info.period)?;
        for &(_, id) in stack.shown().iter() {
            out.write_all(sites[id as usize].as_bytes())?;
        }
        if let Some(cause) = stack.incomplete() {
            writeln!(out, "\t{:16x} {} ({UNKNOWN})", 0, MergedFrame::Incomplete(cause))?;
        }
        out.write_all(b"\n")
    }
}
