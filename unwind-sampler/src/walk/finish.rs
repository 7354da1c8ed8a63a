//! Finishes, with no budget, the code analyses that walks had to give up.

use unwind_core::{Answer, Cause, CodeMap, Method, Step, Unwinder, WalkOptions};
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
    let mut ask = |unwinder, budget| {
        let options = WalkOptions::new().with_analysis_budget(budget);
        tools.workspace.answer_for_address(
            &InChainScratch(unwinder),
            world,
            &frame.registers(),
            options,
        )
    };
    let analysis_alone = world.space.only(Method::CodeAnalysis);
    let by_code = ask(&analysis_alone, NO_BUDGET);
    if let Some(first @ (Answer::Rule(_) | Answer::Root)) = ask(&world.space, NO_BUDGET) {
        FinishedAnalysis::Answers([first, by_code.unwrap_or(Answer::NotMine)])
    } else if by_code == Some(Answer::NotMine) {
        FinishedAnalysis::Fruitless
    } else if ask(&world.space, SAMPLER_BUDGET) == Some(Answer::Failed(Cause::OverBudget)) {
        FinishedAnalysis::NeedsSampleAndTime
    } else {
        FinishedAnalysis::NeedsSample
    }
}

/// Lets a part of the default chain work in the scratch of the sampler's own chain.
struct InChainScratch<'a>(&'a dyn Unwinder<Native, Scratch = Scratch<Native>>);

impl Unwinder<Native> for InChainScratch<'_> {
    type Scratch = ChainScratch;

    fn step(&self, step: &mut Step<'_, Native>, scratch: &mut ChainScratch) -> Answer {
        self.0.step(step, &mut scratch.default_chain)
    }
}
