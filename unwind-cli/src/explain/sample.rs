//! Explains one sample of a recording.

use std::fmt::Write as _;
use std::io::{self, Write};

use anyhow::{Context, Result, bail};
use unwind_core::{Arch, Frame, FrameKind, Register, StackPointer, Workspace, for_architecture};
use unwind_perf::Sample;
use unwind_profile::Symbolizer;

use super::Arguments;
use super::notes::{Entry, Notes, describe};
use crate::read::{Flow, MAX_FRAMES, Session, Site, seconds};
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
        A => find::<A>(session.with_progress(), arguments)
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
            _ if sample.registers().is_none() && sample.in_other_word_size().is_none() => false,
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
        found = Some(steps(index, sample)?);
        Ok(Flow::Break(()))
    })?;
    found.or(fallback).with_context(|| {
        format!("no such sample; the last is number {}, at {}", last.0, seconds(last.1))
    })
}

fn steps<A: Arch>(index: u64, sample: &Sample<'_, A>) -> Result<String> {
    if let Some(sample) = sample.in_other_word_size() {
        return steps(index, &sample);
    }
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

    let (notes, mut buffer) =
        (Notes::new(sample.address_space()), vec![Frame::default(); MAX_FRAMES]);
    let (_, stop) =
        sample.unwind_observed(&mut Workspace::inline(), &mut buffer, |note| notes.add(note));
    let (mut symbolizer, mut depth) = (Symbolizer::new().with_inlines(false), 0);
    for entry in notes.into_entries() {
        match entry {
            Entry::Line(line) => writeln!(out, "    {line}")?,
            Entry::Frame(frame) => {
                let site = describe(&Site::of(sample, &frame), &mut symbolizer);
                writeln!(out, "\n#{depth} {:#x} {site}", frame.address())?;
                writeln!(out, "    {}", kind_sp_and_method(&frame))?;
                depth += 1;
            }
            Entry::Rejection => {}
        }
    }
    writeln!(out, "\nstop: {stop}")?;
    Ok(out)
}

fn kind_sp_and_method(frame: &Frame) -> String {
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
