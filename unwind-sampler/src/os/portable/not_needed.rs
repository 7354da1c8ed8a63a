//! Stand-ins for what only Linux needs. Here the system knows each thread's stack, and gives notice
//! of new libraries.

use std::ops::ControlFlow;

use unwind_core::{Answer, Frame, Step, Stop};
use unwind_process::Scratch;

use crate::arch::Native;
use crate::os::thread::Identity;
use crate::world::LateLibrary;

#[derive(Clone, Copy)]
pub(crate) struct ThreadNotes {
    pub(crate) is_registered: bool,
}

impl ThreadNotes {
    pub(crate) fn set_up() {}

    pub(crate) fn are_kept() -> bool {
        false
    }

    pub(crate) fn current() -> Self {
        Self { is_registered: false }
    }

    pub(crate) fn set_registered(_: bool) {}
}

pub(crate) enum StackLearner {}

type Visit<'a> = &'a mut dyn FnMut(Frame) -> ControlFlow<()>;

impl StackLearner {
    pub(crate) fn begin(_: usize, _: Identity) -> Option<Self> {
        None
    }

    pub(crate) fn learn(self, _: usize, _: impl FnOnce(Visit<'_>) -> Stop) {}
}

pub(crate) struct LibraryFinder;

impl LibraryFinder {
    pub(crate) fn new() -> Self {
        Self
    }

    pub(crate) fn find(&self, _: u64) -> Option<LateLibrary> {
        None
    }
}

#[derive(Default)]
pub(crate) struct TableCopies;

impl TableCopies {
    pub(crate) fn step(
        &mut self,
        _: &LateLibrary,
        _: &mut Step<'_, Native>,
        _: &mut Scratch<Native>,
    ) -> Answer {
        Answer::NotMine
    }
}

/// The sampler's thread sees this in its own list of threads.
pub(crate) struct LastThreadCheck;

impl LastThreadCheck {
    pub(crate) fn new() -> Self {
        Self
    }

    pub(crate) fn is_alone(&self) -> bool {
        false
    }
}
