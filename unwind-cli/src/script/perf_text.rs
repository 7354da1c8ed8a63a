//! The text layout of `perf script`.

use std::fmt::Write as _;
use std::io::{self, Write};

use stack_merge::MergedFrame;

use super::layout::Layout;
use crate::names::{Names, UNKNOWN};
use crate::read::{Site, Stack};
use crate::text::printable;

/// Looks like a space, but collapsers do not split on it.
const NO_BREAK_SPACE: &str = "\u{a0}";

pub(super) struct PerfText;

impl Layout for PerfText {
    fn event(name: &str) -> String {
        printable(name).into_owned()
    }

    fn site(site: &Site, names: Option<&Names>) -> String {
        let address = site.address;
        let origin =
            printable(site.origin().as_deref().unwrap_or(UNKNOWN)).replace(' ', NO_BREAK_SPACE);
        let Some(names) = names else { return format!("\t{address:16x} {UNKNOWN} ({origin})\n") };
        let offset = names.offset.map(|offset| format!("+{offset:#x}")).unwrap_or_default();
        let mut text = String::new();
        for (depth, function) in names.functions.iter().enumerate() {
            let origin = if depth + 1 == names.functions.len() { &origin } else { "inlined" };
            let _ =
                writeln!(text, "\t{address:16x} {}{offset} ({origin})", printable(&function.name));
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
