//! Where a label goes, case by case. Frames are listed leaf first, and results read root first.

use stack_merge::{Label, Merge, MergedFrame};
use unwind_core::{Cause, Frame, FrameKind, Method, StackPointer, Stop};

use crate::{call, interrupted, show};

const SHORT: Stop = Stop::Short(Cause::StackCopyEnded);

fn merge(frames: &[Frame], stop: Stop, labels: &[(&str, u64)]) -> String {
    show(Merge::new(frames, stop).labels(labels.iter().map(|&(name, at)| Label::new(name).at(at))))
}

fn inexact(name: char, sp: StackPointer) -> Frame {
    Frame::new(name.into(), sp, FrameKind::Return, Method::FramePointer)
}

fn abc() -> [Frame; 3] {
    [interrupted('c', 0x1000), call('b', 0x2000), call('a', 0x3000)]
}

#[test]
fn a_label_is_the_child_of_its_owner() {
    let labels = [("root", 0x3008), ("middle", 0x2fff), ("leaf", 0x1008)];
    assert_eq!(merge(&abc(), Stop::Complete, &labels), "a root b middle c leaf");
}

#[test]
fn every_frame_says_what_it_is() {
    let frames = [interrupted('c', 0x1000), call('a', 0x3000).after_gap(Cause::BadTables)];
    let (label, script) = (Label::new("label").at(0x2000), Label::interpreted("script", 7));
    assert_eq!(
        Vec::from_iter(Merge::new(&frames, SHORT).labels([label, script])),
        [
            MergedFrame::Incomplete(Cause::StackCopyEnded),
            MergedFrame::ReturnAddress(frames[1]),
            MergedFrame::Incomplete(Cause::BadTables),
            MergedFrame::Label(label),
            MergedFrame::Interpreted(script),
            MergedFrame::Instruction(frames[0]),
        ]
    );
}

#[test]
fn a_tie_drops_nothing() {
    assert_eq!(merge(&abc(), Stop::Complete, &[("x", 0x2000), ("y", 0x2000)]), "a b x y c");
    let frameless_leaf = [interrupted('c', 0x2000), call('b', 0x2000), call('a', 0x3000)];
    assert_eq!(merge(&frameless_leaf, Stop::Complete, &[("x", 0x2000)]), "a b x c");
}

#[test]
fn labels_of_one_frame_keep_their_order_whatever_their_addresses() {
    assert_eq!(merge(&abc(), Stop::Complete, &[("x", 0x2010), ("y", 0x2020)]), "a b x y c");
}

#[test]
fn a_label_in_the_red_zone_belongs_to_the_interrupted_frame() {
    assert_eq!(merge(&abc(), Stop::Complete, &[("x", 0x1000 - 128)]), "a b c x");
    assert_eq!(merge(&abc()[..1], SHORT, &[("x", 0x1000 - 128)]), "? c x");
    let under_handler = [interrupted('h', 0x100), call('t', 0x200), abc()[0], abc()[1]];
    assert_eq!(merge(&under_handler, Stop::Complete, &[("x", 0xff8)]), "b c x t h");
}

#[test]
fn a_lower_bound_errs_toward_the_root() {
    let frames = [abc()[0], inexact('b', StackPointer::AtLeast(0x1010)), abc()[2]];
    assert_eq!(merge(&frames, Stop::Complete, &[("b's", 0x2008)]), "a b b's c");
    assert_eq!(merge(&frames, Stop::Complete, &[("c's", 0x1020)]), "a b c's c");
}

#[test]
fn frames_without_a_stack_pointer_are_kept() {
    let unknown = ['c', 'b', 'a'].map(|name| inexact(name, StackPointer::Unknown));
    assert_eq!(merge(&unknown, Stop::Complete, &[("x", 0x2008)]), "x a b c");
    let one_unknown = [abc()[0], unknown[1], abc()[2]];
    assert_eq!(merge(&one_unknown, Stop::Complete, &[("x", 0x3008), ("y", 0x2008)]), "a x b y c");
}

#[test]
fn interpreted_frames_stay_with_the_entry_before_them() {
    let labels = [
        Label::interpreted("orphan", 1),
        Label::marker().at(0x2008),
        Label::interpreted("f", 1),
        Label::interpreted("g", 1),
    ];
    assert_eq!(show(Merge::new(&abc(), Stop::Complete).labels(labels)), "orphan a b f g c");
}

#[test]
fn labels_beyond_a_short_walk_are_kept() {
    assert_eq!(merge(&abc()[..2], SHORT, &[("x", 0x3008), ("y", 0x1008)]), "? x b c y");
    assert_eq!(merge(&[], SHORT, &[("x", 0x3008)]), "? x");
    assert_eq!(merge(&[], Stop::Complete, &[]), "");
}

#[test]
fn labels_in_a_gap_follow_its_mark() {
    let frames = [abc()[0], abc()[2].after_gap(Cause::NoUnwindInfo)];
    assert_eq!(merge(&frames, Stop::RootAfterGap, &[("x", 0x3008), ("y", 0x2008)]), "a x ? y c");
}

#[test]
fn other_stacks_may_lie_anywhere() {
    let [low, middle, high] = [0x100_0000, 0x200_0000, 0x300_0000];
    for [thread, fiber, alternate] in
        [[high, low, middle], [low, middle, high], [middle, high, low]]
    {
        let frames = [
            interrupted('h', alternate),
            call('t', alternate + 0x100),
            interrupted('g', fiber),
            call('f', fiber + 0x100),
            call('a', thread),
        ];
        let labels = [("x", thread + 8), ("y", fiber + 0x108), ("z", alternate + 8)];
        assert_eq!(merge(&frames, Stop::Complete, &labels), "a x f y g t h z");
    }
}

#[test]
fn a_schedulers_labels_enclose_a_fiber_whose_walk_ends_at_its_own_root() {
    let fiber = [interrupted('g', 0x200_0000), call('f', 0x200_0100)];
    for scheduler in [0x100_0000, 0x300_0000] {
        assert_eq!(
            merge(&fiber, Stop::Complete, &[("x", scheduler), ("y", 0x200_0108)]),
            "x f y g"
        );
    }
}

#[test]
fn a_synchronous_backtrace_ends_at_the_profilers_frames() {
    let frames = [call('q', 0x800), call('p', 0x1000), call('b', 0x2000), call('a', 0x3000)];
    let labels =
        [Label::new("x").at(0x2000), Label::new("own").at(0x1ff0), Label::interpreted("too", 1)];
    for already_skipped in 0..=2 {
        let merge = Merge::new(&frames[already_skipped..], Stop::Complete).labels(labels);
        assert_eq!(show(merge.ending_at(0x1800)), "a b x");
    }
}
