//! Walks in a running process, which read its generated code as they come to it.

use std::cell::RefCell;
use std::collections::HashMap;
use std::ops::Range;

use unwind_core::{
    Arch, Code, CodeMap, Frame, Memory, Registers, StackSlice, Stop, Version, WalkOptions,
};
use unwind_perf::Sample;
use unwind_process::AddressSpace;

use super::copies::Copies;
use crate::os::proc::Task;
use crate::walker::Walker;

/// Each walk gets at least one copy further than the one before.
const MOST_WALKS: usize = 64;

pub(crate) struct LiveWalker<A: Arch> {
    walker: Walker<A>,
    copies: HashMap<i32, Copies>,
}

impl<A: Arch> LiveWalker<A> {
    pub(crate) fn new() -> Self {
        Self { walker: Walker::new(), copies: HashMap::new() }
    }

    /// Those of the last walk.
    pub(crate) fn frames(&self) -> &[Frame] {
        &self.walker.frames
    }

    /// Says that the processes have run since the last walk, and may have changed their code.
    pub(crate) fn expire_copies(&mut self) {
        self.copies.values_mut().for_each(Copies::expire);
    }

    pub(crate) fn keep_processes(&mut self, is_alive: impl Fn(i32) -> bool) {
        self.copies.retain(|&pid, _| is_alive(pid));
    }

    /// As [`Sample::unwind`]. The code is read a moment after the kernel has copied the stack.
    pub(crate) fn walk_sample(&mut self, task: Task, sample: &Sample<'_, A>) -> (&[Frame], Stop) {
        let Some(registers) = sample.registers() else {
            // The sample has no more than its instruction.
            let Walker { workspace, frames } = &mut self.walker;
            frames.resize(1, Frame::default());
            let (frames, stop) = sample.unwind(workspace, frames);
            return (frames, stop);
        };
        let stack = StackSlice::new(registers.sp(), sample.stack());
        let stop =
            self.walk(task, sample.address_space(), &stack, Some(registers), sample.walk_options());
        sample.warn_of_binaries(self.frames());
        (self.frames(), stop)
    }

    pub(crate) fn walk(
        &mut self,
        task: Task,
        space: &AddressSpace<A>,
        memory: &impl Memory,
        registers: Option<&Registers<A>>,
        options: WalkOptions<'_>,
    ) -> Stop {
        let copies = self.copies.entry(task.pid).or_default();
        copies.follow(space);
        let mut walks = 0;
        loop {
            let code = WithCopies { space, copies, asked_about: RefCell::default() };
            let stop = self.walker.walk(space, &code, memory, registers, options);
            // A cached rule was not asked about, and a caller that was rejected is not a frame.
            let frames = self.walker.frames.iter().map(Frame::lookup_address);
            let mut relied_on = code.asked_about.into_inner();
            relied_on.extend(
                frames.filter(|&it| space.code_at(it).is_some_and(|code| lacks_bytes(&code))),
            );
            walks += 1;
            let changes = relied_on.into_iter().filter(|&it| copies.refresh(task.tid, it)).count();
            if changes == 0 || walks == MOST_WALKS {
                return stop;
            }
        }
    }
}

fn lacks_bytes(code: &Code<'_>) -> bool {
    code.known_bytes().1.is_empty()
}

/// An address space, with copies for the code whose bytes it lacks.
struct WithCopies<'a> {
    space: &'a dyn CodeMap,
    copies: &'a Copies,
    asked_about: RefCell<Vec<u64>>,
}

impl CodeMap for WithCopies<'_> {
    fn code_at(&self, address: u64) -> Option<Code<'_>> {
        let code = self.space.code_at(address)?;
        if !lacks_bytes(&code) {
            return Some(code);
        }
        self.asked_about.borrow_mut().push(address);
        Some(self.copies.with_bytes(code, address))
    }

    fn version(&self) -> Version {
        self.copies.version()
    }

    fn changed_range(&self, index: u64) -> Option<Range<u64>> {
        self.copies.changed_range(index)
    }

    fn function_at(&self, address: u64) -> Option<Range<u64>> {
        self.space.function_at(address)
    }

    fn whole_function_at(&self, address: u64) -> Option<Range<u64>> {
        self.space.whole_function_at(address)
    }

    fn is_thumb(&self, address: u64) -> Option<bool> {
        self.space.is_thumb(address)
    }

    fn pointer_auth_mask(&self) -> Option<u64> {
        self.space.pointer_auth_mask()
    }

    fn entry_point(&self, address: u64) -> Option<u64> {
        self.space.entry_point(address)
    }

    fn is_program(&self, address: u64) -> bool {
        self.space.is_program(address)
    }
}
