//! Finishes, with no budget, the code analyses that walks had to give up.

use std::sync::OnceLock;

use unwind_core::{
    Answer, Cause, CodeMap, Method, Registers, StackSlice, Step, Unwinder, Walk, WalkOptions,
};
use unwind_process::Scratch;

use super::budget::{NO_BUDGET, SAMPLER_BUDGET};
use super::chain::ChainScratch;
use super::{Lease, unfinished};
use crate::arch::Native;
use crate::os::thread::Identity;
use crate::world::{self, FinishedAnalysis, FrameKey, World};

/// Publishes the results, so that later walks get past those frames. **Not for signal handlers.**
pub(crate) fn finish_analyses() {
    for frame in unfinished::take() {
        let Ok(mut lease) = Lease::claim(Identity::current()) else { return };
        if lease.world().finished.get(frame).is_some() {
            continue;
        }
        let (analysed, mut result) = (lease.keep_world(), FinishedAnalysis::NeedsSample);
        lease.with_room(|lease| result = analyse(frame, lease));
        drop(lease);
        world::update_if(|world| {
            world.finished.insert(frame, result);
            let code = bytes_at(&analysed, frame);
            code.is_some() && code == bytes_at(world, frame)
        });
    }
}

/// Where a world keeps the frame's code. That is the same in two worlds only if the code is.
fn bytes_at(world: &World, frame: FrameKey) -> Option<*const [u8]> {
    let code = world.code_at(frame.registers().kind().lookup_address(frame.address()))?;
    Some(std::ptr::from_ref(code.known_bytes().1))
}

fn analyse(frame: FrameKey, lease: &mut Lease) -> FinishedAnalysis {
    let (world, tools) = lease.parts();
    let registers = frame.registers();
    // Gives the answer that holds in every sample, and whether the budget ran out.
    let mut ask = |unwinder, budget| {
        let question = Question { unwinder, registers: &registers, answer: OnceLock::new() };
        let no_stack = StackSlice::new(registers.sp(), &[]);
        let mut walk = Walk::new(&question, world, &no_stack, &registers, &mut tools.workspace)
            .with_options(WalkOptions::new().with_analysis_budget(budget));
        walk.nth(1);
        let cause = walk.stop().and_then(|stop| stop.cause());
        (question.answer.into_inner().flatten(), cause == Some(Cause::OverBudget))
    };
    let analysis_alone = world.space.only(Method::CodeAnalysis);
    let (by_code, _) = ask(&analysis_alone, NO_BUDGET);
    if let (Some(first @ (Answer::Rule(_) | Answer::Root)), _) = ask(&world.space, NO_BUDGET) {
        FinishedAnalysis::Answers([first, by_code.unwrap_or(Answer::NotMine)])
    } else if by_code == Some(Answer::NotMine) {
        FinishedAnalysis::Fruitless
    } else if let (_, true) = ask(&world.space, SAMPLER_BUDGET) {
        FinishedAnalysis::NeedsSampleAndTime
    } else {
        FinishedAnalysis::NeedsSample
    }
}

/// Gets an unwinder's answer without the checks of a walk, which no made-up sample would pass.
struct Question<'a> {
    unwinder: &'a dyn Unwinder<Native, Scratch = Scratch<Native>>,
    registers: &'a Registers<Native>,
    /// `None` if it depends on the sample.
    answer: OnceLock<Option<Answer>>,
}

impl Unwinder<Native> for Question<'_> {
    type Scratch = ChainScratch;

    fn step(&self, step: &mut Step<'_, Native>, scratch: &mut ChainScratch) -> Answer {
        let answer = step.suppose(self.registers, None, self.unwinder, &mut scratch.default_chain);
        let _ = self.answer.set((!step.depends_on_sample()).then_some(answer));
        Answer::NotMine
    }
}
