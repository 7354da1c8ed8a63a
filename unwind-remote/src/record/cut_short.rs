//! The kernel's samples that lack their roots, until their threads have been stopped.
//!
//! If a thread is then still within the oldest frame that the sample showed, its whole stack stands
//! for that sample too. Otherwise the sample counts as it is.

use std::time::{Duration, Instant};

use unwind_core::{Arch, Frame, Stop};
use unwind_perf::Sample;
use unwind_process::AddressSpace;

use crate::Stack;
use crate::live::code::LiveCode;
use crate::os::proc::Task;

const LONGEST_WAIT: Duration = Duration::from_millis(20);

struct Held<A: Arch> {
    task: Task,
    name: String,
    time: u64,
    weight: u64,
    frames: Vec<Frame>,
    stop: Stop,
    space: AddressSpace<A>,
    since: Instant,
}

pub(super) struct CutShort<A: Arch>(Vec<Held<A>>);

impl<A: Arch> CutShort<A> {
    pub(super) fn new() -> Self {
        Self(Vec::new())
    }

    pub(super) fn hold(&mut self, sample: &Sample<'_, A>, frames: &[Frame], stop: Stop) {
        self.0.push(Held {
            task: Task { pid: sample.pid(), tid: sample.tid() },
            name: sample.thread_name().into(),
            time: sample.time(),
            weight: sample.period(),
            frames: frames.into(),
            stop,
            space: sample.address_space().clone(),
            since: Instant::now(),
        });
    }

    /// Drops the samples that a thread's whole stack stands for, and gives their weight.
    pub(super) fn replace_with(&mut self, task: Task, frames: &[Frame]) -> u64 {
        let is_within = |oldest: &Frame| frames.iter().any(|frame| frame.sp() == oldest.sp());
        let is_replaced =
            |held: &mut Held<A>| held.task == task && held.frames.last().is_some_and(is_within);
        self.0.extract_if(.., is_replaced).map(|held| held.weight).sum()
    }

    /// Visits those that have waited long enough, or `all`.
    pub(super) fn release(
        &mut self,
        all: bool,
        code: &mut LiveCode<A>,
        visit: &mut dyn FnMut(&Stack<'_>),
    ) {
        for held in self.0.extract_if(.., |held| all || held.since.elapsed() > LONGEST_WAIT) {
            visit(&Stack {
                pid: held.task.pid,
                tid: held.task.tid,
                thread_name: &held.name,
                time: held.time,
                weight: held.weight,
                frames: &held.frames,
                stop: held.stop,
                space: &held.space,
                jit_symbols: Some(code.samples.process(held.task.pid, held.time).jit_symbols()),
            });
        }
    }
}
