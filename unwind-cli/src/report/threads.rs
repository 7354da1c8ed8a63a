//! The shares of the processes and their threads.

use std::cmp::Reverse;
use std::collections::BTreeMap;
use std::io::{self, Write};

use crate::read::Stack;
use crate::text::{percent, printable};

const PROCESSES_LISTED: usize = 10;
const THREADS_LISTED: usize = 10;

/// By pid, and then by tid.
#[derive(Default)]
pub(super) struct Threads(BTreeMap<i32, BTreeMap<i32, Thread>>);

#[derive(Default)]
struct Thread {
    /// The last one that it had.
    name: String,
    weight: u64,
}

impl Threads {
    pub(super) fn add(&mut self, stack: &Stack<'_>) {
        let thread = self.0.entry(stack.info.pid).or_default().entry(stack.info.tid).or_default();
        stack.thread_name.clone_into(&mut thread.name);
        thread.weight = thread.weight.saturating_add(stack.info.period);
    }

    pub(super) fn print(&self, out: &mut impl Write, total: u64) -> io::Result<()> {
        writeln!(out, "Processes and threads")?;
        let processes =
            self.0.iter().map(|process| (sum(process.1.values().map(|t| t.weight)), process));
        let (processes, other_processes) = heaviest(processes, PROCESSES_LISTED);
        for (weight, (pid, threads)) in processes {
            let leader = threads.get(pid).or(threads.values().next());
            let name = printable(leader.map_or("", |thread| &thread.name));
            writeln!(out, "{:>8} {name} (pid {pid})", percent(weight, total))?;
            if threads.keys().eq([pid]) {
                continue;
            }
            let (threads, other_threads) =
                heaviest(threads.iter().map(|t| (t.1.weight, t)), THREADS_LISTED);
            for (weight, (tid, thread)) in threads {
                writeln!(
                    out,
                    "{:>16} {} (tid {tid})",
                    percent(weight, total),
                    printable(&thread.name)
                )?;
            }
            if let Some((weight, count)) = other_threads {
                writeln!(out, "{:>16} in {count} more", percent(weight, total))?;
            }
        }
        if let Some((weight, count)) = other_processes {
            writeln!(out, "{:>8} in {count} more", percent(weight, total))?;
        }
        Ok(())
    }
}

/// The weight and the number of the items that are not listed, if there are any.
type Rest = Option<(u64, usize)>;

fn heaviest<T>(items: impl Iterator<Item = (u64, T)>, limit: usize) -> (Vec<(u64, T)>, Rest) {
    let mut items: Vec<_> = items.collect();
    items.sort_by_key(|&(weight, _)| Reverse(weight));
    let rest = items.split_off(limit.min(items.len()));
    (items, (!rest.is_empty()).then(|| (sum(rest.iter().map(|item| item.0)), rest.len())))
}

fn sum(weights: impl Iterator<Item = u64>) -> u64 {
    weights.fold(0, u64::saturating_add)
}
