//! The text of `unwind stack`, in which threads with equal stacks stand together.

use std::collections::HashMap;
use std::io::{self, Write};

use unwind_core::Cause;

use crate::names::{Function, Names, UNKNOWN};
use crate::read::{Site, Stack};
use crate::text::{file_name, printable};

/// The signals that dump a core. They have the same numbers on every architecture here.
const SIGNALS: [(i32, &str); 10] = [
    (3, "SIGQUIT"),
    (4, "SIGILL"),
    (5, "SIGTRAP"),
    (6, "SIGABRT"),
    (7, "SIGBUS"),
    (8, "SIGFPE"),
    (11, "SIGSEGV"),
    (24, "SIGXCPU"),
    (25, "SIGXFSZ"),
    (31, "SIGSYS"),
];

#[derive(Clone, PartialEq, Eq, Hash)]
struct Shown {
    /// Each frame's address, its site, and whether it is a guess.
    frames: Vec<(u64, usize, bool)>,
    incomplete: Option<Cause>,
    signal: Option<i32>,
}

#[derive(Default)]
pub(super) struct Groups {
    pid: i32,
    count: usize,
    /// The threads of each stack: their places among all, their names and their ids.
    threads: HashMap<Shown, Vec<(usize, String, i32)>>,
}

impl Groups {
    pub(super) fn add(&mut self, stack: &Stack<'_>) {
        let frames = stack
            .frames
            .iter()
            .map(|(frame, site)| (frame.address(), *site as usize, frame.is_guessed()));
        let shown = Shown {
            frames: frames.collect(),
            incomplete: stack.incomplete(),
            signal: stack.info.signal,
        };
        let thread = (self.count, printable(stack.thread_name).into_owned(), stack.info.tid);
        self.threads.entry(shown).or_default().push(thread);
        (self.pid, self.count) = (stack.info.pid, self.count + 1);
    }

    /// `sites` are as [`describe`] gives them. With no stacks it prints nothing.
    pub(super) fn print(&self, sites: &[String], out: &mut impl Write) -> io::Result<()> {
        let mut groups: Vec<_> = self.threads.iter().collect();
        groups.sort_by_key(|(_, threads)| threads[0].0);
        if self.count > 0 {
            writeln!(out, "process {}: {}", self.pid, count_of_threads(self.count))?;
        }
        for (shown, threads) in groups {
            let ids_and_name = |named: &[(usize, String, i32)]| {
                let ids: Vec<_> = named.iter().map(|thread| thread.2.to_string()).collect();
                format!("{} ({})", ids.join(" "), named[0].1)
            };
            let list: Vec<_> =
                threads.chunk_by(|one, next| one.1 == next.1).map(ids_and_name).collect();
            write!(out, "\n{}: {}", count_of_threads(threads.len()), list.join(", "))?;
            match shown.signal.map(|number| (number, SIGNALS.iter().find(|it| it.0 == number))) {
                Some((_, Some((_, name)))) => writeln!(out, ", received {name}")?,
                Some((number, None)) => writeln!(out, ", received signal {number}")?,
                None => writeln!(out)?,
            }
            shown.print(sites, out)?;
        }
        Ok(())
    }
}

impl Shown {
    fn print(&self, sites: &[String], out: &mut impl Write) -> io::Result<()> {
        for (depth, &(address, site, is_guessed)) in self.frames.iter().enumerate() {
            let doubt = if is_guessed { "  (a guess)" } else { "" };
            for line in sites[site].lines() {
                writeln!(out, "  #{depth:<3} {address:#014x} {line}{doubt}")?;
            }
        }
        self.incomplete.iter().try_for_each(|cause| writeln!(out, "  incomplete: {cause}"))
    }
}

fn count_of_threads(count: usize) -> String {
    format!("{count} thread{}", if count == 1 { "" } else { "s" })
}

/// One line for each function at a site, the innermost first.
pub(super) fn describe(site: &Site, names: Option<&Names>) -> String {
    let origin = site.origin().map(|path| format!("  ({})", file_name(path.as_ref())));
    let unknown = [Function { name: UNKNOWN.into(), ..Function::default() }];
    let functions = names.map_or(&unknown[..], |names| &names.functions);
    let line = |(depth, function): (usize, &Function)| {
        let place = match (&function.file, function.line) {
            (Some(file), Some(line)) => format!(" at {file}:{line}"),
            (Some(file), None) => format!(" at {file}"),
            (None, _) => String::new(),
        };
        let is_inlined = depth + 1 < functions.len();
        let origin = if is_inlined { "  (inlined)" } else { origin.as_deref().unwrap_or_default() };
        printable(&format!("{}{place}{origin}", function.name)).into_owned() + "\n"
    };
    functions.iter().enumerate().map(line).collect()
}
