//! One thread reads and unwinds the samples, while the calling thread names and writes them.

use std::borrow::Cow;
use std::ops::Range;
use std::sync::mpsc::{SyncSender, sync_channel};
use std::{mem, panic, thread};

use anyhow::Result;
use unwind_core::{Arch, Cause, Frame, Method, StackPointer, Stop, Workspace, for_architecture};
use unwind_perf::{JitSymbols, Sample};
use unwind_process::Runtime;

use super::jit_folding::fold_unnamed_jit;
use super::site::{Interner, Process, Site, SiteId};
use super::{Flow, MAX_FRAMES, Session};

const FRAMES_IN_A_BATCH: usize = 8192;
/// How many batches may wait. It is enough to keep unwinding while the other thread parses a
/// library's symbols.
const BATCHES_IN_FLIGHT: usize = 32;

/// All that is known of a sample besides its frames.
#[derive(Clone, Copy)]
pub(crate) struct SampleInfo {
    pub(crate) index: u64,
    pub(crate) pid: i32,
    pub(crate) tid: i32,
    pub(crate) time: u64,
    pub(crate) cpu: Option<u32>,
    pub(crate) event: usize,
    pub(crate) period: u64,
    pub(crate) stop: Stop,
    /// Whether the stack took all the room that there was, in its copy or in the kernel's callchain.
    pub(crate) fills_room: bool,
    /// Where the names of its process's generated code come from.
    pub(crate) jit_names: JitNames,
    pub(crate) runtime: Option<Runtime>,
    /// The signal that the thread has died of, in a core file.
    pub(crate) signal: Option<i32>,
}

#[derive(Clone, Copy, PartialEq, Eq, Hash)]
pub(crate) enum JitNames {
    None,
    PerfMap,
    Jitdump,
}

impl JitNames {
    fn of(symbols: &JitSymbols) -> Self {
        match (symbols.has_jitdump(), symbols.has_perf_map()) {
            (true, _) => Self::Jitdump,
            (false, true) => Self::PerfMap,
            (false, false) => Self::None,
        }
    }
}

/// An unwound sample.
pub(crate) struct Stack<'a> {
    pub(crate) info: SampleInfo,
    pub(crate) thread_name: &'a str,
    /// Youngest first, and so the kernel's before the user's.
    pub(crate) frames: &'a [(Frame, SiteId)],
    pub(crate) sites: &'a [Site],
}

impl<'a> Stack<'a> {
    pub(crate) fn site(&self, id: SiteId) -> &'a Site {
        &self.sites[id as usize]
    }

    /// The frames to show, youngest first. JIT code without a name folds into a JIT caller.
    pub(crate) fn shown(&self) -> Cow<'a, [(Frame, SiteId)]> {
        if self.frames.iter().any(|&(_, id)| self.site(id).is_unnamed_jit()) {
            fold_unnamed_jit(self.frames, self.sites).into()
        } else {
            self.frames.into()
        }
    }

    /// Why the root is missing, if it is.
    pub(crate) fn incomplete(&self) -> Option<Cause> {
        self.info.stop.cause()
    }
}

#[derive(Default)]
struct Batch {
    /// Each sample, with the range of its thread's name in `names` and of its frames in `frames`.
    samples: Vec<(SampleInfo, Range<usize>, Range<usize>)>,
    names: String,
    frames: Vec<(Frame, SiteId)>,
    fresh_sites: Vec<Site>,
}

/// Visits the wanted samples in time order, and returns how many samples the kernel lost.
pub(crate) fn for_each_stack(
    session: Session,
    visit: impl FnMut(&Stack<'_>) -> Result<()>,
) -> Result<u64> {
    let progress = session.progress.clone();
    let architecture = session.recording.architecture();
    let unwind =
        move |feed: &mut Feed| for_architecture!(architecture, A => unwind_all::<A>(session, feed));
    let lost = pipe(unwind, visit);
    progress.finish_and_clear();
    lost
}

/// Runs `produce` on another thread, and visits the stacks that it feeds in.
pub(crate) fn pipe<R: Send + 'static>(
    produce: impl FnOnce(&mut Feed) -> Result<R> + Send + 'static,
    mut visit: impl FnMut(&Stack<'_>) -> Result<()>,
) -> Result<R> {
    let (sender, batches) = sync_channel::<Batch>(BATCHES_IN_FLIGHT);
    // A scoped thread would have to be joined after a failed write, and it may be blocked on a pipe.
    let producer = thread::Builder::new().spawn(move || {
        let mut feed =
            Feed { batch: Batch::default(), interner: Interner::default(), sender, count: 0 };
        let result = produce(&mut feed);
        let _ = feed.send();
        result
    })?;
    let mut sites = Vec::new();
    batches.iter().try_for_each(|batch| {
        sites.extend(batch.fresh_sites);
        batch.samples.into_iter().try_for_each(|(info, name, frames)| {
            visit(&Stack {
                info,
                thread_name: &batch.names[name],
                frames: &batch.frames[frames],
                sites: &sites,
            })
        })
    })?;
    producer.join().unwrap_or_else(|payload| panic::resume_unwind(payload))
}

fn unwind_all<A: Arch>(session: Session, feed: &mut Feed) -> Result<u64> {
    let mut workspace = Workspace::with_capacity(1 << 16);
    let mut buffer = vec![Frame::default(); MAX_FRAMES];
    session.for_each_sample::<A>(|index, sample| {
        let (frames, stop) = sample.unwind(&mut workspace, &mut buffer);
        Ok(feed.add_sample(index, sample, frames, stop))
    })
}

/// The end of the pipe that stacks go into. It breaks once nobody visits them any more.
pub(crate) struct Feed {
    batch: Batch,
    interner: Interner,
    sender: SyncSender<Batch>,
    count: u64,
}

impl Feed {
    fn add_sample<A: Arch>(
        &mut self,
        index: u64,
        sample: &Sample<'_, A>,
        frames: &[Frame],
        stop: Stop,
    ) -> Flow {
        let first_frame = self.batch.frames.len();
        self.batch.frames.extend(sample.kernel_frames().map(|kernel| {
            let frame =
                Frame::new(kernel.address(), StackPointer::Unknown, kernel.kind(), Method::Custom);
            (frame, self.interner.kernel(&kernel, &frame))
        }));
        let info = SampleInfo {
            index,
            pid: sample.pid(),
            tid: sample.tid(),
            time: sample.time(),
            cpu: sample.cpu(),
            event: sample.event_index(),
            period: sample.period(),
            stop,
            fills_room: sample.stack_fills_copy() || sample.fills_callchain(),
            jit_names: JitNames::of(sample.jit_symbols()),
            runtime: sample.address_space().runtime(),
            signal: None,
        };
        self.add(info, sample.thread_name(), sample, first_frame, frames)
    }

    /// `signal` is the one that the thread has died of.
    pub(crate) fn add_stack(&mut self, stack: &unwind_remote::Stack<'_>, signal: Option<i32>) {
        let info = SampleInfo {
            index: self.count,
            pid: stack.pid(),
            tid: stack.tid(),
            time: stack.time(),
            cpu: None,
            event: 0,
            period: stack.weight(),
            stop: stack.stop(),
            fills_room: false,
            jit_names: stack.jit_symbols().map_or(JitNames::None, JitNames::of),
            runtime: stack.runtime(),
            signal,
        };
        let _ = self.add(info, stack.thread_name(), stack, self.batch.frames.len(), stack.frames());
    }

    /// Adds the user's frames to those that the batch has from `first_frame` on.
    fn add(
        &mut self,
        info: SampleInfo,
        name: &str,
        process: &impl Process,
        first_frame: usize,
        frames: &[Frame],
    ) -> Flow {
        let (name_start, batch) = (self.batch.names.len(), &mut self.batch);
        self.count += 1;
        batch.names.push_str(name);
        batch
            .frames
            .extend(frames.iter().map(|frame| (*frame, self.interner.user(process, frame))));
        batch.samples.push((info, name_start..batch.names.len(), first_frame..batch.frames.len()));
        let is_full = batch.frames.len() + batch.samples.len() >= FRAMES_IN_A_BATCH;
        if is_full { self.send() } else { Flow::Continue(()) }
    }

    fn send(&mut self) -> Flow {
        self.batch.fresh_sites = mem::take(&mut self.interner.fresh);
        let is_sent = self.sender.send(mem::take(&mut self.batch)).is_ok();
        if is_sent { Flow::Continue(()) } else { Flow::Break(()) }
    }
}
