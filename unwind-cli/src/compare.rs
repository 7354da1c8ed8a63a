//! `unwind compare`: each method alone, beside the default chain.

use std::io::{self, Write};
use std::time::{Duration, Instant};

use anyhow::{Result, ensure};
use unwind_core::{
    Arch, Architecture, Frame, Method, Registers, StackSlice, Stop, Unwinder, Walk, WalkOptions,
    Workspace, for_architecture,
};
use unwind_process::AddressSpace;

use crate::read::{Flow, Input, MAX_FRAMES, Session};
use crate::text::percent;

/// How many samples are timed together. With more, their stacks would not stay in the processor's
/// cache, where a fresh sample's is. With fewer, reading the clock would add to the result.
const SAMPLES_IN_A_BATCH: usize = 16;

/// Few recordings have such tables, so these get a row only if the chain used them.
const ONLY_IF_USED: [Method; 4] = [Method::Pe, Method::CompactUnwind, Method::Go, Method::Sframe];

#[derive(clap::Args)]
#[command(after_help = "\
Examples:
  unwind compare                 would frame pointers alone do for this program?
  unwind compare device.data --sysroot device/")]
pub(crate) struct Arguments {
    #[command(flatten)]
    input: Input,
}

pub(crate) fn run(arguments: &Arguments) -> Result<()> {
    let session = arguments.input.open()?.with_progress();
    for_architecture!(session.recording.architecture(), A => compare::<A>(session))
}

/// A sample, and what the default chain makes of it.
struct CopiedSample<A: Arch> {
    registers: Registers<A>,
    stack: Vec<u8>,
    space: AddressSpace<A>,
    options: WalkOptions<'static>,
    expected: Vec<Frame>,
}

#[derive(Default)]
struct Score {
    complete: u64,
    same: u64,
    differs: u64,
    frames: u64,
    time: Duration,
}

type TimedMethod<A> = Box<dyn FnMut(&[CopiedSample<A>], &mut Score)>;

fn compare<A: Arch>(session: Session) -> Result<()> {
    let ehabi = (A::ID == Architecture::Arm).then_some(Method::Ehabi);
    let methods =
        [Some(Method::Dwarf), ehabi, Some(Method::FramePointer), Some(Method::CodeAnalysis)];
    let methods = methods.into_iter().chain(ONLY_IF_USED.map(Some));
    let mut rows = vec![("default chain", timed_method::<A>(None), Score::default())];
    rows.extend(
        methods
            .flatten()
            .map(|method| (method.name(), timed_method(Some(method)), Score::default())),
    );
    let mut first = 0;
    let mut run_all = |cases: &mut Vec<CopiedSample<A>>| {
        // Whoever goes first brings the stacks into the processor's cache, so they take turns.
        first = (first + 1) % rows.len();
        let (earlier, later) = rows.split_at_mut(first);
        for (_, timed_method, score) in later.iter_mut().chain(earlier) {
            timed_method(cases, score);
        }
        cases.clear();
    };

    let (mut workspace, mut buffer) = (Workspace::new(), vec![Frame::default(); MAX_FRAMES]);
    let (mut cases, mut samples, mut unused) = (Vec::new(), 0, ONLY_IF_USED.to_vec());
    session.for_each_sample::<A>(|_, sample| {
        if let Some(&registers) = sample.registers().filter(|_| !sample.stack().is_empty()) {
            // This walk is not timed, so no method pays for reading the tables from disk.
            let expected = sample.unwind(&mut workspace, &mut buffer).0.to_vec();
            unused.retain(|&method| expected.iter().all(|frame| frame.method() != method));
            let (stack, space) = (sample.stack().to_vec(), sample.address_space().clone());
            cases.push(CopiedSample {
                registers,
                stack,
                space,
                options: sample.walk_options(),
                expected,
            });
            samples += 1;
        }
        if cases.len() == SAMPLES_IN_A_BATCH {
            run_all(&mut cases);
        }
        Ok(Flow::Continue(()))
    })?;
    run_all(&mut cases);
    ensure!(samples > 0, "no sample has a copy of its stack; record with `--call-graph dwarf`");

    let mut out = io::stdout().lock();
    writeln!(out, "{samples} samples, {}\n", A::ID)?;
    writeln!(out, "Method          Complete    Agrees   Differs  Frames/sample  ns/frame")?;
    rows.retain(|(name, ..)| unused.iter().all(|method| method.name() != *name));
    for (name, _, score) in rows {
        let [complete, same, differs] =
            [score.complete, score.same, score.differs].map(|part| percent(part, samples));
        let depth = score.frames as f64 / samples as f64;
        let cost = score.time.as_nanos() as f64 / score.frames.max(1) as f64;
        writeln!(out, "{name:<14} {complete:>9} {same:>9} {differs:>9} {depth:>14.1} {cost:>9.1}")?;
    }
    writeln!(
        out,
        "\nAgrees: the same frames as the default chain. Differs: a frame that the chain does not have there."
    )?;
    writeln!(
        out,
        "The other stacks stop early. Each method starts with an empty cache of its own."
    )?;
    Ok(())
}

fn timed_method<A: Arch>(method: Option<Method>) -> TimedMethod<A> {
    let mut buffer = vec![Frame::default(); SAMPLES_IN_A_BATCH * MAX_FRAMES];
    let mut workspace = Workspace::new();
    Box::new(move |cases, score| {
        let mut walks = Vec::with_capacity(cases.len());
        let mut used = 0;
        let start = Instant::now();
        for case in cases {
            let room = &mut buffer[used..used + MAX_FRAMES];
            let (count, stop) = match method {
                Some(method) => case.walk(&case.space.only(method), &mut workspace, room),
                None => case.walk(&case.space, &mut workspace, room),
            };
            walks.push((used..used + count, stop));
            used += count;
        }
        score.time += start.elapsed();
        for (case, (frames, stop)) in cases.iter().zip(walks) {
            score.add(&buffer[frames], stop, &case.expected);
        }
    })
}

impl<A: Arch> CopiedSample<A> {
    fn walk<U: Unwinder<A>>(
        &self,
        unwinder: &U,
        workspace: &mut Workspace<A, U::Scratch>,
        room: &mut [Frame],
    ) -> (usize, Stop) {
        let stack = StackSlice::new(self.registers.sp(), &self.stack);
        let mut walk = Walk::new(unwinder, &self.space, &stack, &self.registers, workspace)
            .with_options(self.options);
        let (frames, stop) = walk.fill(room);
        (frames.len(), stop)
    }
}

impl Score {
    fn add(&mut self, frames: &[Frame], stop: Stop, expected: &[Frame]) {
        let is_prefix = frames.len() <= expected.len()
            && frames
                .iter()
                .zip(expected)
                .all(|(frame, expected)| frame.address() == expected.address());
        self.complete += u64::from(stop.is_complete());
        self.same += u64::from(is_prefix && frames.len() == expected.len());
        self.differs += u64::from(!is_prefix);
        self.frames += frames.len() as u64;
    }
}
