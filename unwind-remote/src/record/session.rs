//! One recording, tick by tick.

use std::collections::{HashMap, HashSet};
use std::thread;
use std::time::{Duration, Instant};

use unwind_core::{Arch, Cause};

use super::by_stopping::{Clock, Stopper, Tools};
use super::family::Family;
use super::held::Held;
use super::summary::Summary;
use crate::os::perf_events::PerfEvents;
use crate::os::proc::{self, Task};
use crate::os::ptrace::Tracer;
use crate::{Stack, Warning};

/// A thread is sampled by stopping it until the kernel's copies of its stack have been whole for this
/// long. Were only its deep samples replaced, the later stacks would take the deep ones' share.
const DEEP_FOR: Duration = Duration::from_secs(2);
/// The kernel's buffers are emptied at least and at most this often, whatever the frequency.
const DRAIN_INTERVALS: (Duration, Duration) = (Duration::from_millis(1), Duration::from_millis(10));
/// How often it is checked that the process still runs.
const CHECK_INTERVAL: Duration = Duration::from_millis(10);
/// How often what was kept for processes that have ended is let go.
const TIDY_INTERVAL: Duration = Duration::from_secs(1);

/// Where the threads and the samples come from.
pub(super) enum Source {
    Kernel(PerfEvents),
    StoppingAlone(Family),
}

pub(super) struct Session<'a, A: Arch> {
    source: Source,
    clock: Clock,
    tools: Tools<'a, A>,
    stopper: Stopper<'a>,
    /// When the kernel last gave too little of each thread's stack.
    last_deep: HashMap<Task, Instant>,
    /// The threads that may not be stopped.
    refused: HashSet<Task>,
    warnings: Vec<Warning>,
}

impl<'a, A: Arch> Session<'a, A> {
    pub(super) fn new(
        source: Source,
        clock: Clock,
        tracer: &'a Tracer,
        tools: Tools<'a, A>,
    ) -> Self {
        let mut stopper = Stopper::new(tracer, clock, matches!(source, Source::StoppingAlone(_)));
        if let Source::StoppingAlone(family) = &source {
            family.threads().iter().for_each(|&task| stopper.watch(task, || clock.read(task)));
        }
        Self {
            source,
            clock,
            tools,
            stopper,
            last_deep: HashMap::new(),
            refused: HashSet::new(),
            warnings: Vec::new(),
        }
    }

    /// Samples until the process `pid` has ended, or it `is_over`.
    pub(super) fn run(mut self, pid: i32, period: Duration, is_over: impl Fn() -> bool) -> Summary {
        let tick = match self.source {
            Source::Kernel(_) => period.clamp(DRAIN_INTERVALS.0, DRAIN_INTERVALS.1),
            Source::StoppingAlone(_) => period.min(CHECK_INTERVAL),
        };
        let [mut next_tick, mut next_stops, mut next_check, mut next_tidy] = [Instant::now(); 4];
        let mut has_ended = || is_due(&mut next_check, CHECK_INTERVAL) && proc::has_ended(pid);
        while !is_over() && !has_ended() {
            self.take_kernel_samples(false);
            if is_due(&mut next_stops, period) {
                self.choose_threads_to_stop(period);
                self.interrupt();
            }
            if is_due(&mut next_tidy, TIDY_INTERVAL) {
                self.tools.walker.keep_processes(|pid| !proc::has_ended(pid));
                self.tools.outlet.release(false, &mut self.tools.code);
            }
            next_tick = (next_tick + tick).max(Instant::now());
            self.stopper.sample_stopped(next_tick, &mut self.tools);
            thread::sleep(next_tick.saturating_duration_since(Instant::now()));
        }
        self.take_kernel_samples(true);
        self.tools.outlet.release(true, &mut self.tools.code);
        self.warnings.extend(self.tools.code.take_warnings());
        Summary {
            lost: self.tools.code.samples.lost(),
            stops: self.stopper.stops,
            warnings: self.warnings,
        }
    }

    fn take_kernel_samples(&mut self, is_last: bool) {
        let Source::Kernel(events) = &mut self.source else { return };
        let Tools { code, walker, cut_short, outlet } = &mut self.tools;
        // The records of one round come out only after the next.
        for _ in 0..2 {
            // The kernel writes whole records, so this cannot fail.
            events.drain(|records, wrapped| _ = code.samples.push(records, wrapped));
            code.samples.end_round();
        }
        if is_last {
            code.samples.finish();
        }
        walker.expire_copies();
        while let Some(sample) = code.samples.next_sample() {
            let task = Task { pid: sample.pid(), tid: sample.tid() };
            let (frames, stop) = walker.walk_sample(task, &sample);
            // The copy also lacks the red zone below SP, and any other stack.
            let is_deep = matches!(
                stop.cause(),
                Some(Cause::StackCopyEnded | Cause::UnreadableMemory | Cause::OtherStack)
            );
            if is_deep {
                self.last_deep.insert(task, Instant::now());
            }
            // A thread that is ending has no stack left.
            if self.stopper.is_watching(task) || frames.is_empty() {
                continue;
            }
            let space = sample.address_space();
            let stack = Stack {
                pid: task.pid,
                tid: task.tid,
                thread_name: sample.thread_name(),
                time: sample.time(),
                weight: sample.period(),
                frames,
                stop,
                space,
                jit_symbols: Some(sample.jit_symbols()),
            };
            if is_deep {
                cut_short.hold(Held::new(&stack, space))
            } else {
                outlet.pass(&stack, space)
            }
            if !stop.is_complete() && !is_deep {
                code.add_missing_code(task);
            }
        }
        cut_short.release(is_last, code, outlet);
    }

    fn choose_threads_to_stop(&mut self, period: Duration) {
        let (clock, is_allowed) = (self.clock, |task: &&Task| !self.refused.contains(task));
        match &mut self.source {
            Source::Kernel(_) => {
                self.last_deep.retain(|_, seen| seen.elapsed() < DEEP_FOR);
                self.stopper.keep_watching(|task| self.last_deep.contains_key(&task));
                for &task in self.last_deep.keys().filter(is_allowed) {
                    self.stopper.watch(task, || clock.read(task));
                }
            }
            Source::StoppingAlone(family) => {
                family.update().into_iter().for_each(|pid| self.tools.code.forget(pid));
                for &task in family.threads().iter().filter(is_allowed) {
                    self.stopper.watch(task, || match clock {
                        Clock::Cpu => Some(0),
                        Clock::Wall => clock.read(task)?.checked_sub(period.as_nanos() as u64),
                    });
                }
            }
        }
    }

    fn interrupt(&mut self) {
        for (task, error) in self.stopper.interrupt(&mut self.tools) {
            self.warnings.extend(self.refused.is_empty().then_some(Warning::CannotStop(error)));
            self.refused.insert(task);
        }
    }
}

/// Whether the time `next` has come. It then moves on, but never into the past.
fn is_due(next: &mut Instant, interval: Duration) -> bool {
    let now = Instant::now();
    let is_due = *next <= now;
    if is_due {
        *next = (*next + interval).max(now);
    }
    is_due
}
