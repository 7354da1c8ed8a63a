//! Recorded samples of real programs, from an empty cache and in the steady state.

use std::cell::LazyCell;

use unwind_core::X86_64;
use unwind_process::AddressSpace;

use super::replay::Pair;
use crate::harness::Bench;
use crate::peers::{Library, Ours, REPLAYERS};
use crate::recordings::{CPYTHON, GCC, NODE, lacking};

pub(crate) fn run(bench: &mut Bench) {
    for program in [CPYTHON, GCC, NODE] {
        if let Some(reason) = lacking(&program.tools()) {
            bench.table.skip(program.name, &reason);
            continue;
        }
        let recording = LazyCell::new(|| program.samples());
        for &(peer, new_peer) in REPLAYERS {
            let mut pair = None;
            let new_pair = || {
                let ours = Box::new(Ours::new(&recording.space, None));
                Pair::new([ours, new_peer(&libraries(&recording.space))], &recording.samples)
            };
            let states: [(_, fn(&mut _, _) -> _, _); 2] = [
                ("empty cache", Pair::time_from_empty, 3.0),
                ("steady state", Pair::time_steady, 6.0),
            ];
            for (state, time, goal) in states {
                let work = format!("recorded {}, {state}", program.name);
                let times = bench.compare(&work, ["ours", peer], |side| {
                    time(pair.get_or_insert_with(new_pair), side)
                });
                if let (Some([ours, theirs]), Some(pair)) = (times, &pair) {
                    bench.table.row(&work, ours).beside(peer, theirs).goal(goal).note(&pair.note);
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
