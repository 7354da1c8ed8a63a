//! A sample that is kept for later.

use std::time::Instant;

use unwind_core::{Arch, Frame, Stop};
use unwind_process::AddressSpace;

use crate::Stack;
use crate::live::code::LiveCode;
use crate::os::proc::Task;

pub(super) struct Held<A: Arch> {
    pub(super) task: Task,
    name: String,
    time: u64,
    pub(super) weight: u64,
    pub(super) frames: Vec<Frame>,
    stop: Stop,
    pub(super) space: AddressSpace<A>,
    pub(super) since: Instant,
}

impl<A: Arch> Held<A> {
    pub(super) fn new(stack: &Stack<'_>, space: &AddressSpace<A>) -> Self {
        Self {
            task: Task { pid: stack.pid, tid: stack.tid },
            name: stack.thread_name.into(),
            time: stack.time,
            weight: stack.weight,
            frames: stack.frames.into(),
            stop: stack.stop,
            space: space.clone(),
            since: Instant::now(),
        }
    }

    /// Its stack, with the names of generated code that are known by now.
    pub(super) fn stack<'a>(&'a self, code: &'a mut LiveCode<A>) -> Stack<'a> {
        Stack {
            pid: self.task.pid,
            tid: self.task.tid,
            thread_name: &self.name,
            time: self.time,
            weight: self.weight,
            frames: &self.frames,
            stop: self.stop,
            space: &self.space,
            jit_symbols: Some(code.samples.process(self.task.pid, self.time).jit_symbols()),
        }
    }

    pub(super) fn bytes(&self) -> usize {
        size_of::<Self>() + self.name.len() + size_of_val(&self.frames[..])
    }
}
