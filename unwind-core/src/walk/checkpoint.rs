//! Where a walk keeps the registers that its cursor does not carry.

use crate::unwinder::context::Context;
use crate::unwinder::cursor::Cursor;
use crate::{Arch, Memory, Registers, Step};

/// The last frame for which all registers were recovered.
#[derive(Clone, Copy)]
pub(crate) enum Checkpoint<'a, A: Arch> {
    /// The first frame, whose registers need not be copied.
    First(&'a Registers<A>),
    /// Its registers are in the workspace.
    Later(Cursor),
}

impl<'a, A: Arch> Checkpoint<'a, A> {
    #[inline]
    pub(crate) fn depth(&self) -> u32 {
        match self {
            Self::First(_) => 0,
            Self::Later(frame) => frame.depth,
        }
    }

    #[inline]
    pub(crate) fn initial_registers(&self) -> Option<&'a Registers<A>> {
        match self {
            Self::First(registers) => Some(registers),
            Self::Later(_) => None,
        }
    }
}

/// The registers that a walk keeps off the stack.
pub(crate) struct RegisterFile<A: Arch> {
    /// All that can be known at the walk's checkpoint.
    pub(crate) full: Registers<A>,
    /// Only what a cursor carries.
    pub(crate) carried: Registers<A>,
    /// What an unwinder restores.
    pub(crate) caller: Registers<A>,
}

impl<A: Arch> RegisterFile<A> {
    /// The question about the frame `at`.
    #[inline]
    pub(crate) fn step<'a>(
        &'a mut self,
        context: &'a Context<'a>,
        memory: &'a dyn Memory,
        at: &'a Cursor,
        checkpoint: &Checkpoint<'a, A>,
    ) -> Step<'a, A> {
        let is_checkpoint = at.depth == checkpoint.depth();
        let registers = if is_checkpoint {
            checkpoint.initial_registers().unwrap_or(&self.full)
        } else {
            at.store(&mut self.carried);
            &self.carried
        };
        let mut step = Step::new(context, memory, at, registers, &mut self.caller);
        step.has_all_registers = is_checkpoint;
        step
    }
}
