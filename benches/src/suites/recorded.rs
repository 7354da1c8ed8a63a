//! Recorded samples of real programs, from an empty cache and in the steady state.

use std::cell::LazyCell;

use unwind_core::X86_64;
use unwind_process::AddressSpace;

use super::replay::ReplayerPair;
use crate::harness::Harness;
use crate::peers::{Library, Ours, REPLAYERS};
use crate::recordings::{CPYTHON, GCC, NODE, missing_tool};

pub(crate) fn run(harness: &mut Harness) {
    for program in [CPYTHON, GCC, NODE] {
        if let Some(reason) = missing_tool(&program.tools()) {
            harness.table.skip(program.name, &reason);
            continue;
        }
        let recording = LazyCell::new(|| program.samples());
        for &(peer, new_peer) in REPLAYERS {
            let mut pair = None;
            let new_pair = || {
                let ours = Box::new(Ours::new(&recording.space, None));
                ReplayerPair::new(
                    [ours, new_peer(&libraries(&recording.space))],
                    &recording.samples,
                )
            };
            let states: [(_, fn(&mut _, _) -> _); 2] = [
                ("empty cache", ReplayerPair::time_from_empty),
                ("steady state", ReplayerPair::time_steady),
            ];
            for (state, time) in states {
                let work = format!("recorded {}, {state}", program.name);
                let times = harness.compare(&work, ["ours", peer], |side| {
                    time(pair.get_or_insert_with(new_pair), side)
                });
                if let (Some([ours, theirs]), Some(pair)) = (times, &pair) {
                    harness.table.row(&work, ours).beside(peer, theirs).note(&pair.note);
                }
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
