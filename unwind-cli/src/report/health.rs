//! How good a recording's stacks are, and what would make them better.

use std::cmp::Reverse;
use std::collections::BTreeMap;
use std::io::{self, Write};

use rustc_hash::FxHashMap;
use unwind_core::Method;
use unwind_process::Runtime;

use super::runtime_advice;
use super::stop_reason::{Circumstances, StopReason};
use crate::read::{JitNames, Place, Stack};
use crate::text::{percent, printable};

const STOPS_LISTED: usize = 6;
/// A reason is rare if fewer than one stack in this many ends for it.
const RARE: u64 = 20;

pub(super) struct Health {
    pub(super) samples: u64,
    /// How many samples the kernel dropped.
    pub(super) lost: u64,
    complete: u64,
    /// How many hold a frame that is a guess.
    guessed: u64,
    /// How many callers each method found.
    methods: BTreeMap<Method, u64>,
    stops: FxHashMap<StopReason, Tally>,
    /// How many hold unnamed JIT code, in a process that has no file of names and in one that has.
    without_jit_file: u64,
    not_in_jit_file: u64,
    /// How many samples are in generated code whose bytes are unknown. Those that are in a
    /// prologue lack a caller, and nothing tells which they are.
    in_unread_jit: u64,
    /// That of the first process that has one.
    runtime: Option<Runtime>,
    circumstances: Circumstances,
}

struct Tally {
    samples: u64,
    /// The index of one of them.
    example: u64,
}

impl Health {
    pub(super) fn new(circumstances: Circumstances) -> Self {
        Self {
            samples: 0,
            lost: 0,
            complete: 0,
            guessed: 0,
            methods: BTreeMap::new(),
            stops: FxHashMap::default(),
            without_jit_file: 0,
            not_in_jit_file: 0,
            in_unread_jit: 0,
            runtime: None,
            circumstances,
        }
    }

    pub(super) fn add(&mut self, stack: &Stack<'_>) {
        self.samples += 1;
        self.guessed += u64::from(stack.frames.iter().any(|(frame, _)| frame.is_guessed()));
        let mut has_unnamed_jit = false;
        for &(frame, id) in stack.frames {
            let place = &stack.site(id).place;
            has_unnamed_jit |= matches!(place, Place::UnnamedJit);
            if frame.method() != Method::Registers && !matches!(place, Place::Kernel(_)) {
                *self.methods.entry(frame.method()).or_default() += 1;
            }
        }
        self.runtime = self.runtime.or(stack.info.runtime);
        match stack.info.jit_names {
            JitNames::None => self.without_jit_file += u64::from(has_unnamed_jit),
            _ => self.not_in_jit_file += u64::from(has_unnamed_jit),
        }
        if let [(_, leaf), (caller, _), ..] = stack.frames {
            let is_unread = matches!(&stack.site(*leaf).place, Place::Jit { symbol, .. } if !symbol.is_from_jitdump());
            self.in_unread_jit += u64::from(is_unread && caller.method() == Method::FramePointer);
        }
        let Some(cause) = stack.incomplete() else { return self.complete += 1 };
        let stop = StopReason::of(stack, cause, &self.circumstances);
        self.stops
            .entry(stop)
            .or_insert(Tally { samples: 0, example: stack.info.index })
            .samples += 1;
    }

    pub(super) fn complete_share(&self) -> String {
        percent(self.complete, self.samples)
    }

    pub(super) fn print(&self, out: &mut impl Write) -> io::Result<()> {
        writeln!(out, "Health")?;
        writeln!(
            out,
            "{:>8} of stacks are complete ({} of {})",
            self.complete_share(),
            self.complete,
            self.samples
        )?;
        self.print_stops(out)?;
        let guessed = percent(self.guessed, self.samples);
        writeln!(out, "{guessed:>8} of stacks hold a guessed frame")?;
        self.print_other_flaws(out)?;
        self.print_methods(out)
    }

    fn print_stops(&self, out: &mut impl Write) -> io::Result<()> {
        let mut stops: Vec<_> = self.stops.iter().collect();
        stops.sort_by_key(|(_, tally)| (Reverse(tally.samples), tally.example));
        let (listed, rest) = stops.split_at(stops.len().min(STOPS_LISTED));
        for (stop, tally) in listed {
            let is_rare = tally.samples < self.samples / RARE;
            let text = stop.describe(&self.circumstances, tally.example, is_rare);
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
        Ok(())
    }

    fn print_other_flaws(&self, out: &mut impl Write) -> io::Result<()> {
        let mut line = |samples: u64, text: &str| match samples {
            0 => Ok(()),
            _ => writeln!(out, "{:>8} {text}", percent(samples, self.samples)),
        };
        line(
            self.without_jit_file,
            &format!(
                "hold generated code without a name: no perf map or jitdump was found, so {}{}",
                runtime_advice::for_names(self.runtime),
                if self.circumstances.is_live { "" } else { ", or put it beside the recording" },
            ),
        )?;
        line(
            self.not_in_jit_file,
            "hold generated code without a name: the runtime's own list leaves it out",
        )?;
        if self.circumstances.copy_size.is_some() {
            let flaw =
                "are in JIT code known only from a perf map, and lack one caller if in a prologue";
            let advice =
                runtime_advice::for_stacks(self.runtime, self.circumstances.has_monotonic_clock);
            line(self.in_unread_jit, &format!("{flaw}: {advice}"))?;
        }
        if let lost @ 1.. = self.lost {
            let share = percent(lost, lost.saturating_add(self.samples));
            let advice = match self.circumstances.is_live {
                true => "record with a lower frequency (-F)",
                false => "record with a larger buffer (-m) or a lower frequency (-F)",
            };
            writeln!(out, "{share:>8} of samples were lost ({lost}): {advice}")?;
        }
        Ok(())
    }

    fn print_methods(&self, out: &mut impl Write) -> io::Result<()> {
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
