//! Label stacks, copies of them, and the merge.

use arbitrary::{Result, Unstructured};
use stack_merge::{JitFrame, JitFunction, Label, LabelStack, Labels, Merge, MergedFrame};
use unwind_core::{Cause, Frame, FrameKind, Method, StackPointer, Stop};

/// Native frames below this address are in generated code.
const JIT_END: u64 = 64;

pub fn run(input: &[u8]) {
    // A copy of labels may have been torn, or stored and damaged.
    let torn = Labels::from_bytes(input);
    assert!(Merge::new(&[], Stop::Complete).labels(torn).count() <= input.len());
    let _ = merge(&mut Unstructured::new(input));
}

fn stack_address(u: &mut Unstructured<'_>) -> Result<u64> {
    let (stack, offset) =
        (*u.choose(&[0x7000_0000, 0x7000_0000, 0x6000_0000, 0, !0xfff])?, u.arbitrary::<u8>()?);
    Ok(stack + u64::from(offset) * 16)
}

fn frame(u: &mut Unstructured<'_>) -> Result<Frame> {
    let sp = stack_address(u)?;
    let sp =
        *u.choose(&[StackPointer::Exact(sp), StackPointer::AtLeast(sp), StackPointer::Unknown])?;
    let kind = *u.choose(&[FrameKind::Return, FrameKind::Instruction])?;
    let method = *u.choose(&[Method::Dwarf, Method::SignalFrame, Method::ResumePoint])?;
    let frame = Frame::new(u.arbitrary::<u8>()?.into(), sp, kind, method);
    Ok(if u.ratio(1, 8)? { frame.after_gap(Cause::NoUnwindInfo) } else { frame })
}

fn label<'a>(u: &mut Unstructured<'a>) -> Result<Label<'a>> {
    Ok(match u.int_in_range(0..=3)? {
        0 => Label::marker().at(stack_address(u)?),
        1 => Label::interpreted("script", u.arbitrary()?).with_replaced(u.arbitrary()?),
        2 => Label::new("label").at(stack_address(u)?),
        _ => Label::new("label").with_text(u.arbitrary()?).with_category("category"),
    })
}

fn some<'a, T>(
    u: &mut Unstructured<'a>,
    one: impl Fn(&mut Unstructured<'a>) -> Result<T>,
) -> Result<Vec<T>> {
    (0..u.int_in_range(0..=24)?).map(|_| one(u)).collect()
}

fn merge(u: &mut Unstructured<'_>) -> Result<()> {
    let stop = *u.choose(&[Stop::Complete, Stop::RootAfterGap, Stop::Short(Cause::BufferFull)])?;
    let (end, room) = (u.ratio(1, 4)?.then_some(stack_address(u)?), u.int_in_range(0..=4096)?);
    let frames = some(u, frame)?;
    let lines: Vec<_> = (1..).zip(some(u, stack_address)?).collect();
    let function = |line| JitFunction::new("compiled").with_source("file", line);
    let jit_frames: Vec<_> =
        lines.iter().map(|&(line, at)| JitFrame::new(function(line), at)).collect();
    let (stack, pushed) = (LabelStack::new(), some(u, label)?);
    let _guards: Vec<_> = pushed.iter().map(|&label| stack.push(label)).collect();

    let mut buffer = vec![0; room];
    let labels = stack.labels(&mut buffer);
    let merge =
        Merge::new(&frames, stop).labels(labels.clone()).jit_frames(&jit_frames, &(0..JIT_END));
    if let Some(end) = end {
        assert!(merge.ending_at(end).count() <= 1 + 2 * frames.len() + lines.len() + pushed.len());
        return Ok(());
    }

    // Each input comes out whole and in its order.
    let (mut natives, mut shown, mut compiled, mut marks) = (Vec::new(), Vec::new(), Vec::new(), 0);
    for merged in merge {
        match merged {
            MergedFrame::Instruction(frame) | MergedFrame::ReturnAddress(frame) => {
                natives.push(frame)
            }
            MergedFrame::Label(label) if label.name() == "label" => shown.push(label),
            MergedFrame::Jit(function) => compiled.extend(function.line()),
            MergedFrame::Incomplete(_) => marks += 1,
            _ => {}
        }
    }
    assert!(
        natives.iter().eq(frames.iter().rev().filter(|frame| frame.lookup_address() >= JIT_END))
    );
    assert!(shown.into_iter().eq(labels.filter(|label| label.name() == "label")));
    assert!(compiled.into_iter().eq((1..=lines.len() as u32).rev()));
    let gaps = frames.iter().filter(|frame| frame.gap().is_some()).count();
    assert!((usize::from(stop.cause().is_some())..=gaps + 1).contains(&marks));
    Ok(())
}
