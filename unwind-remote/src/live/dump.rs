//! The stacks of all threads of a process, at one moment.

use std::collections::HashSet;
use std::ops::Range;

use unwind_core::{Arch, CodeKind, CodeMap, Frame, Stop, WalkOptions};
use unwind_process::AddressSpace;

use super::code::LiveCode;
use super::stopping::while_stopped;
use crate::os::memory::{self, RemoteStack};
use crate::os::perf_events::Attributes;
use crate::os::{clock, proc};
use crate::stack::Walker;
use crate::{Error, Options, Stack, Thread, Warning};

/// Generated code is copied in aligned pieces of this size, as walks come to it.
const PIECE_BYTES: u64 = 4 << 20;

pub(super) fn for_each_stack<A: Arch>(
    pid: i32,
    options: &Options,
    visit: &mut dyn FnMut(&Stack<'_>),
) -> Result<Vec<Warning>, Error> {
    let mut code = LiveCode::<A>::new(Attributes::new(proc::own_architecture()?, 0), options)?;
    // Binaries are loaded while the process still runs. A main thread that has ended has no maps.
    proc::threads(pid).into_iter().any(|task| code.read_maps(task));
    code.samples.process(pid, clock::now());
    let walk_all = |threads: &[Thread]| {
        code.read_maps(proc::Task { pid, tid: threads.first()?.tid });
        let time = clock::now();
        let process = code.samples.process(pid, time);
        let mut dump = Dump::new(process.address_space(), process.walk_options());
        Some((time, threads.iter().map(|it| (it.clone(), dump.walk(it))).collect::<Vec<_>>()))
    };
    let walked = while_stopped(A::ID, || proc::threads(pid), walk_all)?;
    let (time, stacks) = walked.ok_or(Error::NoSuchProcess(pid))?;

    let process = code.samples.process(pid, time);
    for (thread, (frames, stop)) in &stacks {
        process.warn_of_binaries(frames);
        visit(&Stack {
            pid,
            tid: thread.tid,
            thread_name: &thread.name,
            time,
            weight: 1,
            frames,
            stop: *stop,
            space: process.address_space(),
            jit_symbols: Some(process.jit_symbols()),
        });
    }
    let unstopped = stacks.iter().filter(|(thread, _)| !thread.is_stopped());
    Ok(unstopped
        .map(|(thread, _)| Warning::NotStopped(thread.tid))
        .chain(code.take_warnings())
        .collect())
}

struct Dump<A: Arch> {
    /// It gains the bytes of the generated code that is met.
    space: AddressSpace<A>,
    options: WalkOptions<'static>,
    walker: Walker<A>,
    /// The pieces that were asked for, whether or not they could be read.
    tried: HashSet<Range<u64>>,
}

impl<A: Arch> Dump<A> {
    fn new(space: &AddressSpace<A>, options: WalkOptions<'static>) -> Self {
        Self { space: space.clone(), options, walker: Walker::new(), tried: HashSet::new() }
    }

    fn walk(&mut self, thread: &Thread) -> (Vec<Frame>, Stop) {
        let (stack, registers) = (RemoteStack::of(thread.tid), thread.registers());
        loop {
            let stop = self.walker.walk(&self.space, &stack, registers.as_ref(), self.options);
            let mut pieces =
                self.walker.frames.iter().filter_map(|it| unread_piece(&self.space, it));
            let Some(piece) = pieces.find(|piece| self.tried.insert(piece.clone())) else {
                return (self.walker.frames.clone(), stop);
            };
            let mut bytes = Vec::new();
            memory::copy(thread.tid, piece.clone(), &mut bytes);
            self.space.map_code(piece.start, bytes);
        }
    }
}

/// The generated code around a frame, if its bytes are not known.
fn unread_piece<A: Arch>(space: &AddressSpace<A>, frame: &Frame) -> Option<Range<u64>> {
    let address = frame.lookup_address();
    let code = space.code_at(address)?;
    let start = address - address % PIECE_BYTES;
    (code.kind() == CodeKind::Anonymous && code.bytes_from(address).is_empty()).then(|| {
        start.max(code.range().start)..start.saturating_add(PIECE_BYTES).min(code.range().end)
    })
}
