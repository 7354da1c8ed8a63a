//! Pushing labels, and merging them with native frames.

use std::hint::black_box;

use stack_merge::{Label, LabelStack, Merge, label};
use unwind_core::{Frame, FrameKind, Method, StackPointer, Stop};

use crate::clock::time_calls;
use crate::harness::Harness;

pub(crate) fn run(harness: &mut Harness) {
    let works: [(_, fn() -> f64); 3] = [
        ("label, push and pop", static_label),
        ("label with 21 bytes of text, push and pop", dynamic_label),
        ("merge of 64 frames and 8 labels, a frame", merge),
    ];
    for (work, pass) in works {
        if let Some(ours) = harness.measure(work, "ours", pass) {
            harness.table.row(work, ours);
        }
    }
}

fn static_label() -> f64 {
    time_calls(100_000, || {
        label!("parse");
        black_box(1)
    })
}

fn dynamic_label() -> f64 {
    time_calls(100_000, || {
        label!("fetch", text: black_box("https://example.org/a"));
        black_box(1)
    })
}

fn merge() -> f64 {
    let sp = |depth: u64| 0x7000 + 64 * depth;
    let frame = |depth| {
        Frame::new(0x1000 + depth, StackPointer::Exact(sp(depth)), FrameKind::Return, Method::Dwarf)
    };
    let frames: Vec<_> = (0..64).map(frame).collect();
    let stack = LabelStack::boxed();
    let _guards: Vec<_> =
        (0..8).rev().map(|index| stack.push(Label::new("task").at(sp(8 * index) + 8))).collect();
    let mut buffer = [0; 1024];
    time_calls(1000, || {
        let merged =
            Merge::new(black_box(&frames), Stop::Complete).labels(stack.labels(&mut buffer));
        merged.fold(0, |count, frame| {
            black_box(frame);
            count + 1
        })
    })
}
