//! One thread reads and unwinds the samples, while the calling thread names and writes them.

use std::borrow::Cow;
use std::ops::Range;
use std::sync::mpsc::{SyncSender, sync_channel};
use std::{mem, panic, thread};

use anyhow::Result;
use unwind_core::{Arch, Cause, Frame, Method, StackPointer, Stop, Workspace, for_architecture};
use unwind_perf::{JitSymbols, Sample};

use super::jit_folding::fold_unnamed_jit;
use super::site::{Interner, Site, SiteId};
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
    mut visit: impl FnMut(&Stack<'_>) -> Result<()>,
) -> Result<u64> {
    let (sender, batches) = sync_channel::<Batch>(BATCHES_IN_FLIGHT);
    let progress = session.progress.clone();
    // A scoped thread would have to be joined after a failed write, and it may be blocked on a pipe.
    let reader = thread::Builder::new().spawn(move || {
        for_architecture!(session.recording.architecture(), A => unwind_all::<A>(session, &sender))
    })?;
    let mut sites = Vec::new();
    let visited: Result<()> = batches.iter().try_for_each(|batch| {
        sites.extend(batch.fresh_sites);
        batch.samples.into_iter().try_for_each(|(info, name, frames)| {
            visit(&Stack {
                info,
                thread_name: &batch.names[name],
                frames: &batch.frames[frames],
                sites: &sites,
            })
        })
    });
    progress.finish_and_clear();
    visited?;
    reader.join().unwrap_or_else(|payload| panic::resume_unwind(payload))
}

fn unwind_all<A: Arch>(session: Session, sender: &SyncSender<Batch>) -> Result<u64> {
    let mut workspace = Workspace::with_capacity(1 << 16);
    let mut buffer = vec![Frame::default(); MAX_FRAMES];
    let (mut batch, mut interner) = (Batch::default(), Interner::default());
    let send = |batch: &mut Batch, interner: &mut Interner| {
        batch.fresh_sites = mem::take(&mut interner.fresh);
        if sender.send(mem::take(batch)).is_ok() { Flow::Continue(()) } else { Flow::Break(()) }
    };
    let result = session.for_each_sample::<A>(|index, sample| {
        let (frames, stop) = sample.unwind(&mut workspace, &mut buffer);
        batch.add(index, sample, frames, stop, &mut interner);
        let is_full = batch.frames.len() + batch.samples.len() >= FRAMES_IN_A_BATCH;
        Ok(if is_full { send(&mut batch, &mut interner) } else { Flow::Continue(()) })
    });
    let _ = send(&mut batch, &mut interner);
    result
}

impl Batch {
    fn add<A: Arch>(
        &mut self,
        index: u64,
        sample: &Sample<'_, A>,
        frames: &[Frame],
        stop: Stop,
        interner: &mut Interner,
    ) {
        let (first_frame, name_start) = (self.frames.len(), self.names.len());
        self.names.push_str(sample.thread_name());
        self.frames.extend(sample.kernel_frames().map(|kernel| {
            let frame =
                Frame::new(kernel.address(), StackPointer::Unknown, kernel.kind(), Method::Custom);
            (frame, interner.kernel(&kernel, &frame))
        }));
        self.frames.extend(frames.iter().map(|frame| (*frame, interner.user(sample, frame))));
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
        };
        self.samples.push((info, name_start..self.names.len(), first_frame..self.frames.len()));
    }
}
