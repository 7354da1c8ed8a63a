//! `unwind compare`: each method alone, beside the default chain.

use std::io::{self, Write};
use std::time::{Duration, Instant};

use anyhow::{Result, ensure};
use unwind_core::{
    Arch, Architecture, Frame, Method, Registers, StackSlice, Stop, Unwinder, Walk, WalkOptions,
    Workspace, for_architecture,
};
use unwind_perf::Sample;
use unwind_process::{AddressSpace, Scratch};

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

/// The methods' scores on the samples of one architecture.
struct Comparison<A: Arch> {
    rows: Vec<(&'static str, TimedMethod<A>, Score)>,
    /// The row that went first in the last batch.
    first: usize,
    batch: Vec<CopiedSample<A>>,
    samples: u64,
    unused: Vec<Method>,
    workspace: Workspace<A, Scratch<A>>,
    buffer: Vec<Frame>,
}

impl<A: Arch> Comparison<A> {
    fn new() -> Self {
        let ehabi = (A::ID == Architecture::Arm).then_some(Method::Ehabi);
        let methods =
            [Some(Method::Dwarf), ehabi, Some(Method::FramePointer), Some(Method::CodeAnalysis)];
        let methods = methods.into_iter().flatten().chain(ONLY_IF_USED).map(Some);
        let row = |method: Option<Method>| {
            (method.map_or("default chain", Method::name), timed_method(method), Score::default())
        };
        Self {
            rows: [None].into_iter().chain(methods).map(row).collect(),
            first: 0,
            batch: Vec::new(),
            samples: 0,
            unused: ONLY_IF_USED.to_vec(),
            workspace: Workspace::new(),
            buffer: vec![Frame::default(); MAX_FRAMES],
        }
    }

    /// Adds a sample, if it has a copy of its stack. The comparison starts with the first of those.
    fn add(comparison: &mut Option<Self>, sample: &Sample<'_, A>) {
        let Some(&registers) = sample.registers().filter(|_| !sample.stack().is_empty()) else {
            return;
        };
        let this = comparison.get_or_insert_with(Self::new);
        // This walk is not timed, so no method pays for reading the tables from disk.
        let expected = sample.unwind(&mut this.workspace, &mut this.buffer).0.to_vec();
        this.unused.retain(|&method| expected.iter().all(|frame| frame.method() != method));
        let (stack, space) = (sample.stack().to_vec(), sample.address_space().clone());
        let options = sample.walk_options();
        this.batch.push(CopiedSample { registers, stack, space, options, expected });
        this.samples += 1;
        if this.batch.len() == SAMPLES_IN_A_BATCH {
            this.run_batch();
        }
    }

    fn run_batch(&mut self) {
        // Whoever goes first brings the stacks into the processor's cache, so they take turns.
        self.first = (self.first + 1) % self.rows.len();
        let (earlier, later) = self.rows.split_at_mut(self.first);
        for (_, timed_method, score) in later.iter_mut().chain(earlier) {
            timed_method(&self.batch, score);
        }
        self.batch.clear();
    }

    fn into_table(mut self) -> String {
        self.run_batch();
        let Self { rows, samples, unused, .. } = self;
        let mut table = format!("{samples} samples, {}\n\n", A::ID);
        table += "Method          Complete    Agrees   Differs  Frames/sample  ns/frame\n";
        let is_shown = |name| unused.iter().all(|method| method.name() != name);
        for (name, _, score) in rows.into_iter().filter(|&(name, ..)| is_shown(name)) {
            let [complete, same, differs] =
                [score.complete, score.same, score.differs].map(|part| percent(part, samples));
            let depth = score.frames as f64 / samples as f64;
            let cost = score.time.as_nanos() as f64 / score.frames.max(1) as f64;
            table += &format!(
                "{name:<14} {complete:>9} {same:>9} {differs:>9} {depth:>14.1} {cost:>9.1}\n"
            );
        }
        table
    }
}

fn compare<A: Arch>(session: Session) -> Result<()> {
    let (mut own, mut other) = (None, None);
    session.for_each_sample::<A>(|_, sample| {
        match sample.in_other_word_size() {
            Some(sample) => Comparison::add(&mut other, &sample),
            None => Comparison::add(&mut own, sample),
        }
        Ok(Flow::Continue(()))
    })?;
    let tables = [own.map(Comparison::into_table), other.map(Comparison::into_table)];
    let tables: Vec<_> = tables.into_iter().flatten().collect();
    ensure!(
        !tables.is_empty(),
        "no sample has a copy of its stack; record with `--call-graph dwarf`"
    );

    let mut out = io::stdout().lock();
    write!(out, "{}", tables.join("\n"))?;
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
