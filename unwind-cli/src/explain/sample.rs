//! Explains one sample of a recording.

use std::fmt::Write as _;
use std::io::{self, Write};

use anyhow::{Context, Result, bail};
use unwind_core::{
    Arch, Frame, FrameKind, Note, Register, StackPointer, StackSlice, Walk, Workspace,
};
use unwind_perf::Sample;
use unwind_profile::Symbolizer;

use super::Arguments;
use super::notes::{Notes, describe};
use crate::read::{Flow, MAX_FRAMES, Session, Site, for_architecture};
use crate::text::printable;

pub(super) fn explain(arguments: &Arguments) -> Result<()> {
    let session = arguments.input.open().map_err(|error| match error.downcast_ref() {
        Some(unwind_perf::Error::NotPerfData) => {
            anyhow::anyhow!("{error:#}; for a binary, give --address")
        }
        _ => error,
    })?;
    let text = for_architecture!(
        session.recording.architecture(),
        find(session.with_progress(), arguments)
    )?;
    Ok(io::stdout().write_all(text.as_bytes())?)
}

fn find<A: Arch>(session: Session, arguments: &Arguments) -> Result<String> {
    if session.recording.events().iter().all(|event| event.stack_size().is_none()) {
        bail!(
            "the kernel unwound these stacks, so there are no steps to show; record with `--call-graph dwarf`"
        );
    }
    let (mut workspace, mut buffer) = (Workspace::new(), vec![Frame::default(); MAX_FRAMES]);
    let (mut found, mut fallback, mut last) = (None, None, (0, 0));
    session.for_each_sample::<A>(|index, sample| {
        last = (index, sample.time());
        let is_wanted = match (arguments.sample, arguments.time) {
            (Some(wanted), _) => index == wanted,
            (_, Some(time)) => sample.time() >= time,
            _ if sample.registers().is_none() => false,
            _ => {
                if fallback.is_none() {
                    fallback = Some(format!(
                        "Every stack is complete. This is the first.\n\n{}",
                        steps(index, sample)?
                    ));
                }
                !sample.unwind(&mut workspace, &mut buffer).1.is_complete()
            }
        };
        if !is_wanted {
            return Ok(Flow::Continue(()));
        }
        // This walk brings out the warnings about the stack's binaries.
        sample.unwind(&mut workspace, &mut buffer);
        found = Some(steps(index, sample)?);
        Ok(Flow::Break(()))
    })?;
    found.or(fallback).with_context(|| {
        format!("no such sample; the last is number {}, at {}", last.0, seconds(last.1))
    })
}

fn steps<A: Arch>(index: u64, sample: &Sample<'_, A>) -> Result<String> {
    let mut out = String::new();
    let (name, pid, tid) = (printable(sample.thread_name()), sample.pid(), sample.tid());
    writeln!(
        out,
        "sample {index} at {}: {name}, pid {pid}, tid {tid}, {}",
        seconds(sample.time()),
        A::ID
    )?;
    let Some(registers) = sample.registers() else {
        return Ok(out + "It has no user registers that can be unwound, as in a kernel thread.\n");
    };
    let room = if sample.stack_fills_copy() {
        "all that there was room for"
    } else {
        "all that could be read"
    };
    writeln!(out, "{} bytes of stack were copied, {room}", sample.stack().len())?;
    let values: Vec<_> = (0..64)
        .map(Register::new)
        .filter_map(|register| {
            Some(format!("{:>5} {:<16x}", A::ID.register_name(register)?, registers.get(register)?))
        })
        .collect();
    for row in values.chunks(4) {
        writeln!(out, "{}", row.concat().trim_end())?;
    }

    let (space, stack) = (sample.address_space(), StackSlice::new(registers.sp(), sample.stack()));
    let (notes, mut workspace) = (Notes::new(space), Workspace::inline());
    let mut symbolizer = Symbolizer::new().with_inlines(false);
    let observer = |note: Note<'_>| notes.add(note);
    let options = sample.walk_options().with_observer(&observer);
    let mut walk = Walk::new(space, space, &stack, registers, &mut workspace).with_options(options);
    for depth in 0..MAX_FRAMES {
        let frame = walk.next();
        for line in notes.take() {
            writeln!(out, "    {line}")?;
        }
        let Some(frame) = frame else { break };
        writeln!(
            out,
            "\n#{depth} {:#x} {}",
            frame.address(),
            describe(&Site::of(sample, &frame), &mut symbolizer)
        )?;
        writeln!(out, "    {}", facts_of(&frame))?;
    }
    match walk.stop() {
        Some(stop) => writeln!(out, "\nstop: {stop}")?,
        None => writeln!(out, "\nstop: more than {MAX_FRAMES} frames")?,
    }
    Ok(out)
}

fn facts_of(frame: &Frame) -> String {
    let kind = if frame.kind() == FrameKind::Instruction {
        "interrupted instruction"
    } else {
        "return address"
    };
    let thumb = if frame.is_thumb() { " in Thumb code" } else { "" };
    let sp = match frame.sp() {
        StackPointer::Exact(sp) => format!("sp = {sp:#x}"),
        StackPointer::AtLeast(sp) => format!("sp >= {sp:#x}"),
        _ => "sp unknown".into(),
    };
    format!("{kind}{thumb}, {sp}, found by {}", frame.method())
}

fn seconds(nanoseconds: u64) -> String {
    format!("{}.{:09}", nanoseconds / 1_000_000_000, nanoseconds % 1_000_000_000)
}
