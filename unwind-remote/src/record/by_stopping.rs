//! Samples that are taken by stopping a thread.

use std::collections::HashMap;
use std::time::Instant;

use unwind_core::{Arch, Architecture, Frame, Stop};

use super::cut_short::CutShort;
use super::outlet::Outlet;
use super::sleeper::Sleeper;
use crate::live::code::LiveCode;
use crate::live::walk::LiveWalker;
use crate::os::clock;
use crate::os::proc::{Activity, Blocked, Task};
use crate::os::ptrace::{Stopped, Tracer};
use crate::thread::{State, architecture_by_size};
use crate::{Error, Stack};

/// After a stop, a thread runs undisturbed for this many times as long.
const REST: u32 = 4;

#[derive(Clone, Copy, PartialEq, Eq)]
pub(super) enum Clock {
    Cpu,
    Wall,
}

impl Clock {
    pub(super) fn read(self, task: Task) -> Option<u64> {
        match self {
            Self::Cpu => task.cpu_time(),
            Self::Wall => Some(clock::now()),
        }
    }
}

/// All that sampling needs, whichever way it is done.
pub(super) struct Tools<'a, A: Arch> {
    pub(super) code: LiveCode<A>,
    pub(super) walker: LiveWalker<A>,
    pub(super) cut_short: CutShort<A>,
    pub(super) outlet: Outlet<'a, A>,
}

struct Watched {
    name: String,
    /// The reading of its clock up to which its time has gone into samples.
    counted: u64,
    rests_until: Instant,
    /// Where it waited when it was last asked to stop.
    call: Option<Blocked>,
    sleeper: Option<Sleeper>,
}

pub(super) struct Stopper<'a> {
    tracer: &'a Tracer,
    clock: Clock,
    /// No records of the kernel say what the processes map.
    reads_maps: bool,
    threads: HashMap<Task, Watched>,
    pub(super) stops: u64,
}

impl<'a> Stopper<'a> {
    pub(super) fn new(tracer: &'a Tracer, clock: Clock, reads_maps: bool) -> Self {
        Self { tracer, clock, reads_maps, threads: HashMap::new(), stops: 0 }
    }

    /// Samples a thread from now on, for the time since its clock read `counted`.
    pub(super) fn watch(&mut self, task: Task, counted: impl FnOnce() -> Option<u64>) {
        if !self.is_watching(task)
            && let Some(counted) = counted()
        {
            let (name, rests_until) = (String::new(), Instant::now());
            self.threads
                .insert(task, Watched { name, counted, rests_until, call: None, sleeper: None });
        }
    }

    pub(super) fn is_watching(&self, task: Task) -> bool {
        self.threads.contains_key(&task)
    }

    pub(super) fn keep_watching(&mut self, mut is_wanted: impl FnMut(Task) -> bool) {
        self.threads.retain(|&task, _| is_wanted(task));
    }

    /// Asks each thread to stop that is due for a sample. It gives those that may not be stopped,
    /// which it no longer watches.
    pub(super) fn interrupt<A: Arch>(&mut self, tools: &mut Tools<'_, A>) -> Vec<(Task, Error)> {
        let (now, mut refused) = (Instant::now(), Vec::new());
        let due = self.threads.iter().filter(|(_, thread)| thread.rests_until <= now);
        let due: Vec<_> = due.map(|(&task, _)| task).collect();
        // No thread should stand still while another's sample is made without a stop.
        let to_stop: Vec<_> =
            due.into_iter().filter(|&task| self.needs_stop(task, tools)).collect();
        for task in to_stop {
            if let Err(error) = self.tracer.interrupt(task) {
                self.threads.remove(&task);
                refused
                    .extend((!matches!(error, Error::NoSuchProcess(_))).then_some((task, error)));
            }
        }
        refused
    }

    /// A waiting thread may give its sample as it is.
    fn needs_stop<A: Arch>(&mut self, task: Task, tools: &mut Tools<'_, A>) -> bool {
        let status = task.status().filter(|status| status.activity != Activity::Ended);
        let (Some(status), Some(thread)) = (status, self.threads.get_mut(&task)) else {
            self.threads.remove(&task);
            return false;
        };
        if self.clock == Clock::Cpu && status.activity != Activity::Running {
            return false;
        }
        if self.reads_maps {
            tools.code.keep_fresh(task, status.program);
        }
        thread.name = status.name;
        thread.call = (status.activity != Activity::Running).then(|| task.blocked()).flatten();
        let Some(call) = &thread.call else { return true };
        if let Some(sleeper) = thread.sleeper.take().filter(|it| it.is_unchanged(task, call)) {
            thread.emit(
                task,
                self.clock,
                (&sleeper.frames, sleeper.stop),
                &mut tools.code,
                &mut tools.outlet,
            );
            thread.sleeper = Some(sleeper);
            return false;
        }
        if status.activity != Activity::Uninterruptible {
            return true;
        }
        // It would not stop. Its PC and SP must do, provided that it stays where it is.
        let state = State::Blocked { pc: call.pc, sp: call.sp };
        let stop = walk(task, task.architecture().unwrap_or(A::ID), &state, tools);
        if task.blocked().as_ref() == Some(call) {
            thread.emit(
                task,
                self.clock,
                (tools.walker.frames(), stop),
                &mut tools.code,
                &mut tools.outlet,
            );
        }
        false
    }

    /// Samples the threads that stop before `deadline`.
    pub(super) fn sample_stopped<A: Arch>(&mut self, deadline: Instant, tools: &mut Tools<'_, A>) {
        let mut walked = Vec::new();
        // The visitor may take long, and so is called only when no thread stands still.
        while let Some(stopped) = self.tracer.next_stopped(deadline) {
            walked.extend(self.walk_stopped(stopped, tools));
        }
        for (task, frames, stop) in walked {
            if let Some(thread) = self.threads.get_mut(&task) {
                let replaced = tools.cut_short.replace_with(task, &frames);
                thread.counted = thread.counted.saturating_sub(replaced);
                thread.emit(task, self.clock, (&frames, stop), &mut tools.code, &mut tools.outlet);
            }
        }
    }

    fn walk_stopped<A: Arch>(
        &mut self,
        stopped: Stopped<'_>,
        tools: &mut Tools<'_, A>,
    ) -> Option<(Task, Vec<Frame>, Stop)> {
        let (task, since) = (stopped.task, Instant::now());
        let (thread, status) = (self.threads.get_mut(&task)?, stopped.registers()?);
        let (architecture, state) = (architecture_by_size::<A>(&status), State::Stopped(status));
        let mut stop = walk(task, architecture, &state, tools);
        let find_code =
            if self.reads_maps { LiveCode::read_maps } else { LiveCode::add_missing_code };
        if !stop.is_complete() && find_code(&mut tools.code, task) {
            stop = walk(task, architecture, &state, tools);
        }
        let frames = tools.walker.frames();
        thread.sleeper = thread.call.take().and_then(|call| Sleeper::new(task, call, frames, stop));
        drop(stopped);
        thread.rests_until = Instant::now() + REST * since.elapsed();
        self.stops += 1;
        Some((task, frames.to_vec(), stop))
    }
}

fn walk<A: Arch>(
    task: Task,
    architecture: Architecture,
    state: &State,
    tools: &mut Tools<'_, A>,
) -> Stop {
    let process = tools.code.samples.process(task.pid, clock::now());
    tools.walker.expire_copies();
    tools.walker.walk_thread(task, &process, architecture, state)
}

impl Watched {
    /// Makes a sample of a stack, which stands for all the thread's time since its last one.
    fn emit<A: Arch>(
        &mut self,
        task: Task,
        clock: Clock,
        (frames, stop): (&[Frame], Stop),
        code: &mut LiveCode<A>,
        outlet: &mut Outlet<'_, A>,
    ) {
        let Some(reading) = clock.read(task).filter(|&reading| reading > self.counted) else {
            return;
        };
        let (time, weight) =
            (clock::now(), reading - std::mem::replace(&mut self.counted, reading));
        let process = code.samples.process(task.pid, time);
        process.warn_of_binaries(frames);
        let stack = Stack {
            pid: task.pid,
            tid: task.tid,
            thread_name: &self.name,
            time,
            weight,
            frames,
            stop,
            space: process.address_space(),
            jit_symbols: Some(process.jit_symbols()),
        };
        outlet.pass(&stack, process.address_space());
    }
}
