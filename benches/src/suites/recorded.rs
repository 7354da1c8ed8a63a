//! Recorded samples of real programs, from an empty cache and in the steady state.

use std::cell::LazyCell;

use unwind_core::X86_64;
use unwind_process::AddressSpace;

use super::replay::{ReplayerPair, add_rows, time_slow_samples};
use crate::harness::Harness;
use crate::peers::{Library, Ours, Replayer, replayers};
use crate::recordings::{CPYTHON, GCC, NODE, missing_tool};

pub(crate) fn run(harness: &mut Harness) {
    for program in [CPYTHON, GCC, NODE] {
        if let Some(reason) = missing_tool(&program.tools()) {
            harness.table.skip(program.name, &reason);
            continue;
        }
        let recording = LazyCell::new(|| program.samples());
        for (peer, new_peer) in replayers() {
            let new_sides = || -> [Box<dyn Replayer<X86_64>>; 2] {
                let ours = Box::new(Ours::new(&recording.space, None));
                [ours, new_peer(&libraries(&recording.space))]
            };
            add_rows(harness, &format!("recorded {}", program.name), peer, || {
                ReplayerPair::new(new_sides(), &recording.samples)
            });
            // Only node has much code without tables, whose first sample needs analysis.
            let work = format!("recorded {}, 99.9% of samples from an empty cache", program.name);
            let mut sides = None;
            let pass = |side: usize| {
                let sides = sides.get_or_insert_with(new_sides);
                time_slow_samples(&mut *sides[side], &recording.samples)
            };
            if program.name == NODE.name
                && let Some([ours, theirs]) = harness.compare(&work, ["ours", peer], pass)
            {
                harness.table.row(&work, ours).beside(peer, theirs);
            }
        }
    }
}

/// Each file once, at the bias of its largest mapping: V8 maps a part of `node` a second time.
fn libraries(space: &AddressSpace<X86_64>) -> Vec<Library> {
    let mut mappings: Vec<_> = space.mappings().collect();
    mappings.sort_by_key(|mapping| {
        (mapping.module().path(), mapping.range().start.wrapping_sub(mapping.range().end))
    });
    mappings.dedup_by_key(|mapping| mapping.module().path());
    mappings
        .iter()
        .map(|mapping| (mapping.module().path().to_owned(), mapping.bias().get()))
        .collect()
}
