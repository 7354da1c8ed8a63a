//! Walks in a running process, which read its generated code as they come to it.

use std::cell::RefCell;
use std::collections::HashMap;
use std::ops::Range;

use unwind_core::{
    Arch, Architecture, Code, CodeMap, Frame, Memory, Registers, StackSlice, Stop, Version,
    WalkOptions,
};
use unwind_perf::{LiveProcess, Sample};
use unwind_process::AddressSpace;

use super::copies::Copies;
use crate::os::memory::RemoteStack;
use crate::os::proc::Task;
use crate::thread::State;
use crate::walker::Walker;

/// Each walk gets at least one copy further than the one before.
const MOST_WALKS: usize = 64;

pub(crate) struct LiveWalker<A: Arch> {
    walker: Walker<A>,
    other_walker: Option<Walker<A::OtherWordSize>>,
    copies: HashMap<i32, Copies>,
}

impl<A: Arch> LiveWalker<A> {
    pub(crate) fn new() -> Self {
        Self { walker: Walker::new(), other_walker: None, copies: HashMap::new() }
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
        let copies = self.copies.entry(task.pid).or_default();
        let stop = match sample.in_other_word_size() {
            None => walk_sample(&mut self.walker, task, copies, sample),
            Some(sample) => self.walker.in_other_word_size(&mut self.other_walker, |walker| {
                walk_sample(walker, task, copies, &sample)
            }),
        };
        (self.frames(), stop)
    }

    /// Walks the stack of a thread that does not run. Its `architecture` may have the other word size.
    pub(crate) fn walk_thread(
        &mut self,
        task: Task,
        process: &LiveProcess<'_, A>,
        architecture: Architecture,
        state: &State,
    ) -> Stop {
        let (copies, stack) = (self.copies.entry(task.pid).or_default(), RemoteStack::of(task.tid));
        let (space, options) = (process.address_space(), process.walk_options());
        if architecture == A::ID {
            return walk(&mut self.walker, task, copies, space, &stack, state.registers(), options);
        }
        let registers = state.registers().filter(|_| architecture == A::OtherWordSize::ID);
        self.walker.in_other_word_size(&mut self.other_walker, |walker| {
            walk(walker, task, copies, &space.viewed_as(), &stack, registers, WalkOptions::new())
        })
    }
}

fn walk_sample<A: Arch>(
    walker: &mut Walker<A>,
    task: Task,
    copies: &mut Copies,
    sample: &Sample<'_, A>,
) -> Stop {
    let Some(&registers) = sample.registers() else {
        // The sample has no more than its instruction.
        walker.frames.resize(1, Frame::default());
        let (frames, stop) = sample.unwind(&mut walker.workspace, &mut walker.frames);
        let count = frames.len();
        walker.frames.truncate(count);
        return stop;
    };
    let (space, stack) = (sample.address_space(), StackSlice::new(registers.sp(), sample.stack()));
    let stop = walk(walker, task, copies, space, &stack, Some(registers), sample.walk_options());
    sample.warn_of_binaries(&walker.frames);
    stop
}

fn walk<A: Arch>(
    walker: &mut Walker<A>,
    task: Task,
    copies: &mut Copies,
    space: &AddressSpace<A>,
    memory: &impl Memory,
    registers: Option<Registers<A>>,
    options: WalkOptions<'_>,
) -> Stop {
    copies.follow(space);
    let mut walks = 0;
    loop {
        let code = WithCopies { space, copies, asked_about: RefCell::default() };
        let stop = walker.walk(space, &code, memory, registers.as_ref(), options);
        // A cached rule was not asked about, and a caller that was rejected is not a frame.
        let frames = walker.frames.iter().map(Frame::lookup_address);
        let mut relied_on = code.asked_about.into_inner();
        relied_on
            .extend(frames.filter(|&it| space.code_at(it).is_some_and(|code| lacks_bytes(&code))));
        walks += 1;
        let changes = relied_on.into_iter().filter(|&it| copies.refresh(task.tid, it)).count();
        if changes == 0 || walks == MOST_WALKS {
            return stop;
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
