//! What 100,000 registered JIT ranges add to a registration and to a backtrace.

use std::ops::Range;

use unwind_sampler::{JitRange, register_jit, unregister_jit};

use super::hot_stack::on_hot_stack;
use crate::clock::Stopwatch;
use crate::harness::Harness;
use crate::peers::{OursLive, Tracer};

const COUNTS: [u64; 2] = [100_000, 100];
const CALLS: u64 = 1000;

/// The ranges lie where nothing is mapped, so that no frame falls in one.
fn range(index: u64) -> Range<u64> {
    let start = (1 << 40) + 256 * index;
    start..start + 256
}

fn register(index: u64) -> usize {
    register_jit(JitRange::new(range(index), "function"));
    1
}

pub(crate) fn run(harness: &mut Harness) {
    let mut ours = OursLive::new();
    for (name, walks) in [("replacing one", false), ("a backtrace after that", true)] {
        let work = format!("100,000 JIT ranges, {name}");
        let pass = |side: usize| {
            let (count, mut watch) = (COUNTS[side], Stopwatch::default());
            (0..count).for_each(|index| _ = register(index));
            on_hot_stack(false, &mut |_| {
                for index in (0..CALLS).map(|turn| turn * 7919 % count) {
                    if walks {
                        register(index);
                        watch.time(|| usize::from(ours.trace(64) == 64));
                    } else {
                        watch.time(|| register(index));
                    }
                }
            });
            unregister_jit(range(0).start..range(count).start);
            watch.nanoseconds_per_unit()
        };
        if let Some([many, few]) = harness.compare(&work, ["100,000", "100"], pass) {
            harness.table.row(&work, many).beside("100 ranges", few);
        }
    }
}
