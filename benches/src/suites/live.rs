//! Backtraces of this thread: on one hot stack, and on the many stacks of a real parser.

use std::collections::HashSet;
use std::hint::black_box;

use syn::parse::{ParseStream, Parser};

use super::hot_stack::on_hot_stack;
use crate::allocator::with_hook;
use crate::clock::Stopwatch;
use crate::harness::Harness;
use crate::peers::{OursByCallback, OursLive, TRACERS, Tracer};

pub(super) const DEPTHS: [usize; 3] = [8, 64, 256];

/// Calls the probe on each stack to be timed.
type Stacks = fn(&mut dyn FnMut());

/// Each kind of stacks, and how many backtraces of each stack are timed together.
pub(super) const STACKS: [(&str, Stacks, usize); 2] =
    [("hot stack", hot_stack, 200), ("many stacks", parser_stacks, 1)];

pub(crate) fn run(harness: &mut Harness) {
    let mut peers = Vec::new();
    for &(name, new) in TRACERS {
        match new() {
            Ok(tracer) => peers.push((name, tracer)),
            Err(reason) => harness.table.skip(name, reason),
        }
    }
    let mut ours = OursLive::new();
    for (kind, stacks, calls) in STACKS {
        for depth in DEPTHS {
            let work = format!("live, {kind}, {depth} frames");
            for (name, peer) in &mut peers {
                let sides: [&mut dyn Tracer; 2] = [&mut ours, &mut **peer];
                let pass = |side: usize| time(sides[side], stacks, depth, calls);
                if let Some([our_time, theirs]) = harness.compare(&work, ["ours", name], pass) {
                    let note = compare([&mut ours, &mut **peer], stacks, depth);
                    harness.table.row(&work, our_time).beside(name, theirs).note(note);
                }
            }
        }
    }
    callback_beside_buffer(harness, &mut ours);
}

fn callback_beside_buffer(harness: &mut Harness, by_buffer: &mut OursLive) {
    const WORK: &str = "live, hot stack, 64 frames, by callback";
    let mut by_callback = OursByCallback::new();
    let sides: [&mut dyn Tracer; 2] = [&mut by_callback, by_buffer];
    let pass = |side: usize| time(sides[side], hot_stack, 64, 200);
    if let Some([ours, theirs]) = harness.compare(WORK, ["callback", "buffer"], pass) {
        let note = compare([&mut by_callback, by_buffer], hot_stack, 64);
        harness.table.row(WORK, ours).beside("our buffer", theirs).note(note);
    }
}

pub(super) fn time(tracer: &mut dyn Tracer, stacks: Stacks, depth: usize, calls: usize) -> f64 {
    let mut watch = Stopwatch::default();
    stacks(&mut || watch.time(|| (0..calls).map(|_| tracer.trace(depth)).sum()));
    watch.nanoseconds_per_unit()
}

/// Insists that both give the same frames on every stack, and says how many stacks there are.
pub(super) fn compare(mut sides: [&mut dyn Tracer; 2], stacks: Stacks, depth: usize) -> String {
    let mut seen = HashSet::new();
    stacks(&mut || {
        let [our_depth, their_depth] = [sides[0].trace(depth), sides[1].trace(depth)];
        // The first two frames are in each side's own method, and at the call of it.
        let [ours, theirs] = sides
            .each_mut()
            .map(|side| (2..our_depth).map(|at| side.address(at)).collect::<Vec<_>>());
        // libgcc adds a frame at address 0 to a stack that it finishes.
        assert!(
            ours == theirs && (our_depth..=our_depth + 1).contains(&their_depth),
            "{ours:x?} {theirs:x?}"
        );
        seen.insert(ours);
    });
    format!("same frames in all; {} distinct", seen.len())
}

fn hot_stack(probe: &mut dyn FnMut()) {
    on_hot_stack(false, &mut |_| probe());
}

/// Calls the probe from the allocator while `syn` parses Rust, as an allocation profiler would.
/// The source is wrapped in nested blocks, so that every stack is deep enough.
fn parser_stacks(probe: &mut dyn FnMut()) {
    const NESTING: usize = 48;
    const ALLOCATIONS_PER_PROBE: u32 = 7;
    let files =
        [include_str!("../table.rs"), include_str!("../recordings.rs"), include_str!("live.rs")];
    let modules = files.map(|file| format!("mod m {{ {file} }}")).concat();
    let source = ["fn f() { if x {".repeat(NESTING), modules, "}}".repeat(NESTING)].concat();

    let mut allocations = 0_u32;
    let mut hook = || {
        allocations += 1;
        if allocations.is_multiple_of(ALLOCATIONS_PER_PROBE) {
            probe();
        }
    };
    let parse = |input: ParseStream<'_>| with_hook(&mut hook, || input.parse::<syn::File>());
    black_box(parse.parse_str(&source).unwrap());
}
