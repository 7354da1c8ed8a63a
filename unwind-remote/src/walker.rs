//! Walks of stacks of any depth.

use std::ops::ControlFlow;

use unwind_core::{Arch, Cause, CodeMap, Frame, Memory, Registers, Stop, Walk, WalkOptions};
use unwind_process::{AddressSpace, Workspace};

pub(crate) struct Walker<A: Arch> {
    pub(crate) workspace: Box<Workspace<A>>,
    /// Those of the last walk.
    pub(crate) frames: Vec<Frame>,
}

impl<A: Arch> Walker<A> {
    pub(crate) fn new() -> Self {
        Self { workspace: Box::new(Workspace::new()), frames: Vec::new() }
    }

    /// Makes a walk with the `other` walker, which is made if need be, and takes over its frames.
    #[cfg(target_os = "linux")]
    pub(crate) fn in_other_word_size(
        &mut self,
        other: &mut Option<Walker<A::OtherWordSize>>,
        walk: impl FnOnce(&mut Walker<A::OtherWordSize>) -> Stop,
    ) -> Stop {
        let other = other.get_or_insert_with(Walker::new);
        let stop = walk(other);
        std::mem::swap(&mut self.frames, &mut other.frames);
        stop
    }

    pub(crate) fn walk(
        &mut self,
        space: &AddressSpace<A>,
        code: &dyn CodeMap,
        memory: &impl Memory,
        registers: Option<&Registers<A>>,
        options: WalkOptions<'_>,
    ) -> Stop {
        self.frames.clear();
        let Some(registers) = registers else { return Stop::Short(Cause::UnknownRegister) };
        let walk = Walk::new(space, code, memory, registers, &mut self.workspace);
        walk.with_options(options).for_each_frame(|frame| {
            self.frames.push(frame);
            ControlFlow::Continue(())
        })
    }
}
