//! A true stack is split into the merge's inputs, and must come back.

use proptest::collection::vec;
use proptest::prelude::*;
use proptest::test_runner::RngSeed;
use stack_merge::{JitFrame, JitFunction, Label, Labels, Merge, MergedFrame};
use unwind_core::{Cause, Frame, FrameKind, Method, StackPointer, Stop};

use crate::Table;

#[derive(Clone, Debug)]
enum Part {
    Label { slot: u64 },
    Interpreter { slot: u64, depth: u32 },
}

#[derive(Clone, Debug)]
struct Function {
    slots: u64,
    /// 0 for native code.
    jit_functions: u32,
    parts: Vec<Part>,
    new_stack_at: Option<u8>,
}

fn functions(switches_stacks: bool) -> impl Strategy<Value = Vec<Function>> {
    let part = prop_oneof![
        (0..64u64).prop_map(|slot| Part::Label { slot }),
        (0..64u64, 0..3u32).prop_map(|(slot, depth)| Part::Interpreter { slot, depth }),
    ];
    let jit_functions = prop_oneof![2 => Just(0), 1 => 1..4u32];
    let new_stack_at = proptest::option::weighted(0.2, any::<u8>());
    let function = (1..64u64, jit_functions, vec(part, 0..3), new_stack_at).prop_map(
        move |(slots, jit_functions, parts, new_stack_at)| Function {
            slots,
            jit_functions,
            parts: if jit_functions == 0 { parts } else { Vec::new() },
            new_stack_at: new_stack_at.filter(|_| switches_stacks),
        },
    );
    vec(function, 1..16)
}

/// The true stack and its parts. Addresses and lines make every entry unique.
struct Split {
    truth: Vec<MergedFrame<'static>>,
    frames: Vec<Frame>,
    labels: Vec<Label<'static>>,
    engine: Vec<JitFrame<'static>>,
    table: Table<'static>,
}

fn split(functions: &[Function]) -> Split {
    let (mut truth, mut frames, mut labels, mut engine, mut table) =
        (vec![], vec![], vec![], vec![], vec![]);
    let mut sp = 128 << 32;
    for (index, function) in (1..).zip(functions) {
        if let Some(place) = function.new_stack_at {
            sp = u64::from(place) << 32 | index << 24;
        }
        sp -= function.slots * 8;
        let is_leaf = index == functions.len() as u64;
        let kind = if is_leaf { FrameKind::Instruction } else { FrameKind::Return };
        let frame = Frame::new(index * 16, StackPointer::Exact(sp), kind, Method::Custom);
        frames.insert(0, frame);

        let line = |n: u32| index as u32 * 16 + n;
        let inlined: Vec<_> = (0..function.jit_functions)
            .map(|n| JitFunction::new("jit").with_source("", line(n)))
            .collect();
        for &function in &inlined {
            truth.push(MergedFrame::Jit(function));
            engine.insert(0, JitFrame::new(function, sp));
        }
        match (inlined.is_empty(), is_leaf) {
            (true, true) => truth.push(MergedFrame::Instruction(frame)),
            (true, false) => truth.push(MergedFrame::ReturnAddress(frame)),
            (false, _) => table.push((frame.lookup_address(), inlined)),
        }
        for (part, number) in function.parts.iter().zip(0..) {
            match *part {
                Part::Label { slot } => {
                    let label = Label::new(["first", "second"][number as usize])
                        .at(sp + slot % function.slots * 8);
                    labels.push(label);
                    truth.push(MergedFrame::Label(label));
                }
                Part::Interpreter { slot, depth } => {
                    labels.push(Label::marker().at(sp + slot % function.slots * 8));
                    for label in
                        (0..depth).map(|n| Label::interpreted("script", line(number * 4 + n)))
                    {
                        labels.push(label);
                        truth.push(MergedFrame::Interpreted(label));
                    }
                }
            }
        }
    }
    Split { truth, frames, labels, engine, table: Table(table) }
}

#[derive(Clone, Copy, Debug)]
enum Fate {
    Exact,
    LowerBound,
    Unknown,
    Lost,
}

fn fates() -> impl Strategy<Value = Vec<Fate>> {
    use Fate::*;
    vec(
        prop_oneof![4 => Just(Exact), 1 => Just(LowerBound), 1 => Just(Unknown), 2 => Just(Lost)],
        16,
    )
}

/// What a worse walk would have found.
fn withhold(frames: &[Frame], fates: &[Fate]) -> (Vec<Frame>, Stop) {
    let (mut kept, mut lost, mut callee_sp) = (Vec::new(), false, None);
    for (frame, fate) in frames.iter().zip(fates) {
        let sp = match (fate, callee_sp) {
            (Fate::Exact, _) | (_, None) => frame.sp(),
            (Fate::LowerBound, Some(sp)) => StackPointer::AtLeast(sp + 8),
            (Fate::Unknown, _) => StackPointer::Unknown,
            (Fate::Lost, _) => {
                lost = true;
                continue;
            }
        };
        callee_sp = frame.sp().exact();
        let found = Frame::new(frame.address(), sp, frame.kind(), frame.method());
        kept.push(if std::mem::take(&mut lost) {
            found.after_gap(Cause::BadTables)
        } else {
            found
        });
    }
    let has_gap = kept.iter().any(|frame| frame.gap().is_some());
    let stop = if has_gap { Stop::RootAfterGap } else { Stop::Complete };
    (kept, if lost { Stop::Short(Cause::NoUnwindInfo) } else { stop })
}

fn native_address(frame: &MergedFrame<'_>) -> Option<u64> {
    match frame {
        MergedFrame::Instruction(frame) | MergedFrame::ReturnAddress(frame) => {
            Some(frame.address())
        }
        _ => None,
    }
}

fn is_label(frame: &MergedFrame<'_>) -> bool {
    matches!(frame, MergedFrame::Label(_) | MergedFrame::Interpreted(_))
}

fn is_jit(frame: &MergedFrame<'_>) -> bool {
    matches!(frame, MergedFrame::Jit(function) if *function != JitFunction::UNNAMED)
}

fn only<'a>(
    frames: &[MergedFrame<'a>],
    keep: fn(&MergedFrame<'_>) -> bool,
) -> Vec<MergedFrame<'a>> {
    frames.iter().copied().filter(keep).collect()
}

proptest! {
    #![proptest_config(ProptestConfig {
        // The other architectures usually run in an emulator.
        cases: if cfg!(target_arch = "x86_64") { 1000 } else { 100 },
        rng_seed: RngSeed::Fixed(1),
        failure_persistence: None,
        ..ProptestConfig::default()
    })]

    #[test]
    fn the_truth_comes_back_in_both_ways(functions in functions(true)) {
        let Split { truth, frames, labels, engine, table } = split(&functions);
        let merge = Merge::new(&frames, Stop::Complete).labels(labels.iter().copied());
        prop_assert_eq!(&Vec::from_iter(merge.clone().jit_code(&table)), &truth);
        let mut folded = Vec::new();
        merge.clone().jit_code(&table).for_each(|frame| folded.push(frame));
        prop_assert_eq!(&folded, &truth);
        prop_assert_eq!(&Vec::from_iter(merge.jit_frames(&engine, &table)), &truth);
    }

    #[test]
    fn an_engines_frames_need_no_twins(functions in functions(false)) {
        let Split { truth, mut frames, labels, engine, table } = split(&functions);
        frames.retain(|frame| !stack_merge::JitCode::contains(&table, frame.lookup_address()));
        let merge = Merge::new(&frames, Stop::Complete).labels(labels).jit_frames(&engine, &table);
        prop_assert_eq!(Vec::from_iter(merge), truth);
    }

    #[test]
    fn with_parts_withheld_each_input_is_whole_and_in_order(functions in functions(true), fates in fates()) {
        let Split { truth, frames, labels, engine, table } = split(&functions);
        let (frames, stop) = withhold(&frames, &fates);
        let merged = Vec::from_iter(Merge::new(&frames, stop).labels(labels).jit_frames(&engine, &table));

        prop_assert_eq!(only(&merged, is_label), only(&truth, is_label));
        prop_assert_eq!(only(&merged, is_jit), only(&truth, is_jit));
        let was_found = |address: &u64| frames.iter().any(|frame| frame.address() == *address);
        prop_assert!(merged.iter().filter_map(native_address).eq(truth.iter().filter_map(native_address).filter(was_found)));
        let gaps = frames.iter().rev().filter_map(Frame::gap);
        let marks = only(&merged, |frame| matches!(frame, MergedFrame::Incomplete(_)));
        prop_assert_eq!(marks, Vec::from_iter(stop.cause().into_iter().chain(gaps).map(MergedFrame::Incomplete)));
    }

    #[test]
    fn with_parts_withheld_a_label_never_follows_a_younger_frame(functions in functions(false), fates in fates()) {
        let Split { truth, frames, labels, table, .. } = split(&functions);
        let (frames, stop) = withhold(&frames, &fates);
        let mut youngest_frame = None;
        for frame in Merge::new(&frames, stop).labels(labels).jit_code(&table) {
            let is_same = |other: &MergedFrame<'_>| {
                *other == frame || native_address(other).is_some_and(|at| Some(at) == native_address(&frame))
            };
            let position = truth.iter().position(is_same);
            prop_assert!(position.is_some() || matches!(frame, MergedFrame::Incomplete(_)), "{frame} is invented");
            if position.is_some() {
                prop_assert!(youngest_frame < position, "{frame} comes too late");
                youngest_frame = if is_label(&frame) { youngest_frame } else { position };
            }
        }
    }

    #[test]
    fn any_bytes_are_labels_and_any_name_is_a_function(bytes in vec(0..3u8, 0..200), name in "(JS:|py::)[ :/*~'1é-]{0,12}") {
        prop_assert!(Labels::from_bytes(&bytes).count() <= bytes.len() / 16 + 1);
        prop_assert!(JitFunction::from_perf_name(&name).name().len() <= name.len().max("<anonymous>".len()));
    }
}
