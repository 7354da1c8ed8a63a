//! The kernel's samples that lack their roots, until their threads have been stopped.
//!
//! If a thread is then still within the oldest frame that the sample showed, its whole stack stands
//! for that sample too. Otherwise the sample counts as it is.

use std::time::Duration;

use unwind_core::{Arch, Frame};

use super::held::Held;
use super::outlet::Outlet;
use crate::live::code::LiveCode;
use crate::os::proc::Task;

const LONGEST_WAIT: Duration = Duration::from_millis(20);

pub(super) struct CutShort<A: Arch>(Vec<Held<A>>);

impl<A: Arch> CutShort<A> {
    pub(super) fn new() -> Self {
        Self(Vec::new())
    }

    pub(super) fn hold(&mut self, sample: Held<A>) {
        self.0.push(sample);
    }

    /// Drops the samples that a thread's whole stack stands for, and gives their weight.
    pub(super) fn replace_with(&mut self, task: Task, frames: &[Frame]) -> u64 {
        let is_within = |oldest: &Frame| frames.iter().any(|frame| frame.sp() == oldest.sp());
        let is_replaced =
            |held: &mut Held<A>| held.task == task && held.frames.last().is_some_and(is_within);
        self.0.extract_if(.., is_replaced).map(|held| held.weight).sum()
    }

    /// Passes on those that have waited long enough, or `all`.
    pub(super) fn release(
        &mut self,
        all: bool,
        code: &mut LiveCode<A>,
        outlet: &mut Outlet<'_, A>,
    ) {
        for held in self.0.extract_if(.., |held| all || held.since.elapsed() > LONGEST_WAIT) {
            outlet.pass(&held.stack(code), &held.space);
        }
    }
}
