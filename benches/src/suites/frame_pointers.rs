//! Our walk by frame pointers alone, beside a loop that checks nothing.

use std::hint::black_box;

use unwind_core::{Frame, Walk, Workspace};
use unwind_fp::FramePointers;
use unwind_sampler::LiveStack;

use super::hot_stack::on_hot_stack;
use super::live::DEPTHS;
use crate::clock::time_calls;
use crate::harness::Harness;
use crate::peers::BareLoop;

const CALLS: usize = 1000;

pub(crate) fn run(harness: &mut Harness) {
    let (space, unwinder) = (unwind_sampler::address_space(), FramePointers::new().bare());
    let (mut workspace, mut bare) = (Workspace::new(), BareLoop::new());
    on_hot_stack(true, &mut |registers| {
        let stack = LiveStack::new(registers, &mut []);
        for depth in DEPTHS {
            let work = format!("frame pointers, hot stack, {depth} frames");
            let mut frames = vec![Frame::default(); depth];
            let mut walk = || {
                Walk::new(&unwinder, &space, &stack, black_box(registers), &mut workspace)
                    .fill(&mut frames)
                    .0
                    .len()
            };
            // SAFETY: the hot stack is deeper than this, and stays in place meanwhile.
            let mut bare_walk = || unsafe { bare.walk(black_box(registers), depth) };
            let pass = |side| match side {
                0 => time_calls(CALLS, &mut walk),
                _ => time_calls(CALLS, &mut bare_walk),
            };
            if let Some([ours, theirs]) = harness.compare(&work, ["ours", "bare loop"], pass) {
                assert!(frames.iter().map(Frame::address).eq(bare.0[..depth].iter().copied()));
                harness.table.row(&work, ours).beside("bare loop", theirs);
            }
        }
    });
}
