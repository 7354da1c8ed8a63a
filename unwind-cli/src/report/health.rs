//! How good a recording's stacks are, and what would make them better.

use std::cmp::Reverse;
use std::collections::BTreeMap;
use std::io::{self, Write};

use unwind_core::{Cause, Method};
use unwind_perf::Event;

use crate::read::{Place, Stack};
use crate::text::{file_name, percent, printable};

const STOPS_LISTED: usize = 6;
const LARGEST_COPY: u32 = 65_528;

#[derive(Default)]
pub(super) struct Health {
    pub(super) samples: u64,
    complete: u64,
    /// How many callers each method found.
    methods: BTreeMap<Method, u64>,
    stops: BTreeMap<StopReason, Tally>,
    with_unnamed_jit: u64,
    /// How many samples are in generated code whose bytes are unknown. Those that are in a
    /// prologue lack a caller, and nothing tells which they are.
    in_unread_jit: u64,
    /// How much stack perf copied; `None` if the kernel followed frame pointers instead.
    copy_size: Option<u32>,
}

/// Why and where stacks end.
#[derive(PartialEq, Eq, PartialOrd, Ord)]
enum StopReason {
    CopyTooSmall,
    /// The kernel copied less than it had room for.
    StackUnreadable,
    MissingBinary(String),
    Library(Cause, String),
    Jit(Cause),
    /// The kernel followed frame pointers, and says no more than where it got to.
    Callchain(String),
    OutsideCode,
    NoUserFrames,
}

struct Tally {
    samples: u64,
    /// The index of one of them.
    example: u64,
}

impl Health {
    pub(super) fn new(event: &Event) -> Self {
        Self { copy_size: event.stack_size(), ..Self::default() }
    }

    pub(super) fn add(&mut self, stack: &Stack<'_>) {
        self.samples += 1;
        let mut has_unnamed_jit = false;
        for &(frame, id) in stack.frames {
            let place = &stack.site(id).place;
            has_unnamed_jit |= matches!(place, Place::UnnamedJit);
            if frame.method() != Method::Registers && !matches!(place, Place::Kernel(_)) {
                *self.methods.entry(frame.method()).or_default() += 1;
            }
        }
        self.with_unnamed_jit += u64::from(has_unnamed_jit);
        if let [(_, leaf), (caller, _), ..] = stack.frames {
            let is_unread = matches!(&stack.site(*leaf).place, Place::Jit { symbol, .. } if symbol.code().is_none());
            self.in_unread_jit += u64::from(is_unread && caller.method() == Method::FramePointer);
        }
        let Some(cause) = stack.incomplete() else { return self.complete += 1 };
        let stop = match (cause, stack.frames.last().map(|&(_, id)| &stack.site(id).place)) {
            (_, None | Some(Place::Kernel(_))) => StopReason::NoUserFrames,
            (_, Some(Place::Unknown)) => StopReason::OutsideCode,
            (_, Some(Place::Module(module))) if module.bytes().is_none() => {
                StopReason::MissingBinary(file_name(module.path()).into())
            }
            (_, Some(Place::Module(module))) if self.copy_size.is_none() => {
                StopReason::Callchain(file_name(module.path()).into())
            }
            _ if self.copy_size.is_none() => StopReason::Callchain("JIT code".into()),
            (Cause::StackCopyEnded, _) if stack.info.fills_copy => StopReason::CopyTooSmall,
            (Cause::StackCopyEnded, _) => StopReason::StackUnreadable,
            (_, Some(Place::Module(module))) => {
                StopReason::Library(cause, file_name(module.path()).into())
            }
            (_, Some(_)) => StopReason::Jit(cause),
        };
        self.stops
            .entry(stop)
            .or_insert(Tally { samples: 0, example: stack.info.index })
            .samples += 1;
    }

    pub(super) fn complete_share(&self) -> String {
        percent(self.complete, self.samples)
    }

    pub(super) fn print(&self, out: &mut impl Write, lost: u64) -> io::Result<()> {
        writeln!(out, "Health")?;
        writeln!(
            out,
            "{:>8} of stacks are complete ({} of {})",
            self.complete_share(),
            self.complete,
            self.samples
        )?;
        let mut stops: Vec<_> = self.stops.iter().collect();
        stops.sort_by_key(|(_, tally)| Reverse(tally.samples));
        let (listed, rest) = stops.split_at(stops.len().min(STOPS_LISTED));
        for (stop, tally) in listed {
            let text = stop.describe(self.copy_size, tally.example);
            writeln!(out, "{:>8} {}", percent(tally.samples, self.samples), printable(&text))?;
        }
        if !rest.is_empty() {
            let samples = rest.iter().map(|(_, tally)| tally.samples).sum();
            writeln!(
                out,
                "{:>8} stopped in {} other ways",
                percent(samples, self.samples),
                rest.len()
            )?;
        }
        if self.with_unnamed_jit > 0 {
            writeln!(
                out,
                "{:>8} hold generated code without a name: have the runtime write a perf map or \
                 jitdump (node --perf-basic-prof)",
                percent(self.with_unnamed_jit, self.samples)
            )?;
        }
        if self.in_unread_jit > 0 && self.copy_size.is_some() {
            writeln!(
                out,
                "{:>8} are in JIT code known only from a perf map, and lack one caller if in a \
                 prologue: a jitdump (node --perf-prof, perf record -k mono) is exact",
                percent(self.in_unread_jit, self.samples)
            )?;
        }
        if lost > 0 {
            let share = percent(lost, lost.saturating_add(self.samples));
            writeln!(
                out,
                "{share:>8} of samples were lost ({lost}): record with a larger buffer (-m 4096) or a lower -F"
            )?;
        }

        let mut methods: Vec<_> = self.methods.iter().collect();
        methods.sort_by_key(|&(_, count)| Reverse(count));
        if !methods.is_empty() {
            writeln!(out, "\nMethods that found the callers")?;
        }
        for (method, &count) in methods {
            writeln!(out, "{:>8} {method}", percent(count, self.methods.values().sum()))?;
        }
        Ok(())
    }
}

impl StopReason {
    fn describe(&self, copy_size: Option<u32>, example: u64) -> String {
        let explain = format!("see `unwind explain --sample {example}`");
        match (self, copy_size) {
            (Self::CopyTooSmall, Some(size)) if size < LARGEST_COPY => {
                let larger = if size < 32_768 { 32_768 } else { LARGEST_COPY };
                format!("ran out of copied stack: record with `--call-graph dwarf,{larger}`")
            }
            (Self::CopyTooSmall, _) => {
                "ran out of copied stack, and perf copies no more: build with frame pointers and \
                 record with `--call-graph fp`"
                    .into()
            }
            (Self::StackUnreadable, _) => {
                format!("ran out of copied stack at a page that the kernel could not read, as when a stack grows: {explain}")
            }
            (Self::MissingBinary(library), _) => {
                format!("stopped in {library}, which is missing or has changed: restore it, or give --sysroot")
            }
            (Self::OutsideCode, _) => {
                "were at no known code: that is normal during exec; otherwise records were lost, so raise -m".into()
            }
            (Self::NoUserFrames, _) => "have no user frames: the thread was starting or exiting, or perf left them out".into(),
            (Self::Callchain(library), _) => {
                format!("end in {library}, where the kernel's frame-pointer chain does: record with `--call-graph dwarf`")
            }
            (Self::Library(cause @ Cause::NoUnwindInfo, library), _) => {
                format!("stopped in {library} ({cause}): build it with -fasynchronous-unwind-tables, or {explain}")
            }
            (Self::Library(cause, library), _) => format!("stopped in {library} ({cause}): {explain}"),
            (Self::Jit(cause), _) => {
                format!("stopped in JIT code ({cause}): have the runtime write a jitdump and record with `-k mono`, or {explain}")
            }
        }
    }
}
