//! Finds the current thread's own stack, without its help and from a handler.
//!
//! Only memory from the thread's real SP up to the top of its own stack is sure to be mapped. That
//! a page was readable once proves nothing: it may be a fiber's, and be unmapped by now.
//!
//! Something known lies at the top of every stack, which is called its anchor here: the auxiliary
//! vector on the main thread, and the thread's descriptor on all others. What has to be learned is
//! how far down from the anchor the stack goes. Until then, the kernel copies what a walk reads.

use std::ops::{ControlFlow, Range};
use std::ptr;
use std::sync::atomic::AtomicUsize;
use std::sync::atomic::Ordering::Relaxed;

use stack_bounds::{RED_ZONE, StackBounds};
use unwind_core::{Frame, Method, Stop};

use super::errno::SavedErrno;
use super::probe::is_readable;
use super::thread::Identity;
use super::thread_notes::ThreadNotes;
use crate::os::memory::PAGE;

/// An SP further below an anchor than this is not taken to be on its stack.
const MAX_DEPTH: usize = if usize::BITS > 32 { 1 << 30 } else { 256 << 20 };
/// How much one attempt may add to what is known. Each page costs a system call.
const MAX_GROWTH: usize = 1 << 20;
/// How many frames one attempt may look at.
const MAX_FRAMES: usize = 4096;
/// A fiber is never learned, so after a failure this many walks pass without an attempt.
const WALKS_AFTER_FAILURE: usize = 63;
/// How far below the descriptor a thread's first frame may lie, apart from its thread-locals.
const MAX_ROOT_DISTANCE: usize = 16 << 10;
/// A larger step than these may lead from a fiber to the stack next to it.
const MAX_STEP_BY_TABLES: usize = 80 << 10;
const MAX_OTHER_STEP: usize = 16 << 10;

static MAIN_ANCHOR: AtomicUsize = AtomicUsize::new(0);

pub(crate) fn set_up() {
    ThreadNotes::set_up();
    // SAFETY: `getauxval` has no preconditions.
    MAIN_ANCHOR.store(unsafe { libc::getauxval(libc::AT_RANDOM) } as usize, Relaxed);
}

/// The top of the stack that `sp` is in, if that is the thread's own. For a fiber it is too high.
#[inline]
pub(crate) fn anchor_above(sp: usize, thread: Identity) -> Option<usize> {
    let distance = |anchor: usize| anchor.wrapping_sub(sp);
    let nearest = distance(thread.descriptor).min(distance(MAIN_ANCHOR.load(Relaxed)));
    sp.checked_add(nearest).filter(|_| nearest <= MAX_DEPTH)
}

/// What may be read directly, given a stack pointer that the thread really has. It may be nothing.
/// `registered` gives the bounds that the thread has reported, if it has.
#[cfg_attr(not(debug_assertions), inline(always))]
pub(crate) fn readable_from(
    real_sp: usize,
    thread: Identity,
    notes: ThreadNotes,
    registered: impl FnOnce() -> Option<StackBounds>,
) -> Range<usize> {
    let holds_sp = |stack: &Range<usize>| stack.contains(&real_sp);
    let stack = match learned_stack(thread, notes) {
        Some(learned) if holds_sp(&learned) => learned,
        _ => match registered().map(StackBounds::readable) {
            Some(reported) if holds_sp(&reported) => reported,
            _ => return 0..0,
        },
    };
    // A runtime may have protected the page below that of SP, even if the red zone reaches it.
    real_sp.saturating_sub(RED_ZONE).max(real_sp & !(PAGE - 1))..stack.end
}

#[inline]
fn learned_stack(thread: Identity, notes: ThreadNotes) -> Option<Range<usize>> {
    let bottom = Some(notes.stack_bottom).filter(|&bottom| bottom != 0)?;
    Some(bottom..anchor_above(bottom, thread)?)
}

/// Learns how far the main thread's stack has grown, which takes no walk.
pub(crate) fn notice_growth_of_main(real_sp: usize, thread: Identity) {
    if let Some(learner) = StackLearner::begin(real_sp, thread).filter(|learner| learner.is_main) {
        learner.learn(0, |_| Stop::Complete);
    }
}

/// One attempt to learn that the thread's stack reaches down to its real SP.
pub(crate) struct StackLearner {
    notes: ThreadNotes,
    real_sp: usize,
    anchor: usize,
    /// The bottom of what is known already, which at first is the anchor.
    known: usize,
    is_main: bool,
}

impl StackLearner {
    /// `None` if it is not the time for an attempt, or if SP is plainly not on the thread's stack.
    pub(crate) fn begin(real_sp: usize, thread: Identity) -> Option<Self> {
        let mut notes = ThreadNotes::are_kept().then(ThreadNotes::current)?;
        let anchor = anchor_above(real_sp, thread)?;
        let is_due = notes.walks_until_learning == 0;
        notes.walks_until_learning =
            notes.walks_until_learning.checked_sub(1).unwrap_or(WALKS_AFTER_FAILURE);
        notes.save();
        if !is_due {
            return None;
        }
        let is_main = anchor != thread.descriptor;
        let known = match learned_stack(thread, notes) {
            Some(stack) => (stack.end == anchor).then_some(stack.start)?,
            // The main thread has a descriptor too, and a fiber may lie just below it.
            None => (is_main == (thread.tid == std::process::id())).then_some(anchor)?,
        };
        Some(Self { notes, real_sp, anchor, known, is_main })
    }

    /// `walk` must give the frames from the real SP on. `thread_locals` is the most room that those
    /// can take between a thread's stack and its descriptor.
    pub(crate) fn learn(
        self,
        thread_locals: usize,
        walk: impl FnOnce(&mut dyn FnMut(Frame) -> ControlFlow<()>) -> Stop,
    ) {
        let bottom = if self.is_main {
            self.bottom_of_main()
        } else {
            self.bottom_by_walk(thread_locals, walk)
        };
        let Some(stack_bottom) =
            bottom.map(|sp| sp & !(PAGE - 1)).filter(|&page| page < self.known)
        else {
            return;
        };
        // A guard page tells a stack from its neighbour, where there is one.
        if (stack_bottom..self.known).step_by(PAGE).all(is_readable) {
            ThreadNotes { stack_bottom, walks_until_learning: 0, ..self.notes }.save();
        }
    }

    /// The kernel keeps a gap below the main stack, so what adjoins it is part of it.
    fn bottom_of_main(&self) -> Option<usize> {
        let lowest = self.known.saturating_sub(MAX_GROWTH);
        // Probing below the stack's end would make it grow, so first make sure that it is there.
        (self.real_sp >= lowest || is_mapped(self.real_sp..self.known))
            .then(|| self.real_sp.max(lowest))
    }

    /// Another thread's stack need have no guard. So the proof is a chain of frames, each close
    /// above the last, that leads to the known part, or to a root just below the descriptor.
    fn bottom_by_walk(
        &self,
        thread_locals: usize,
        walk: impl FnOnce(&mut dyn FnMut(Frame) -> ControlFlow<()>) -> Stop,
    ) -> Option<usize> {
        let lowest_root =
            self.anchor.saturating_sub(MAX_ROOT_DISTANCE).saturating_sub(thread_locals);
        let lowest = self.known.min(lowest_root).saturating_sub(MAX_GROWTH);
        let (mut chain_start, mut sp, mut frames) = (None, self.real_sp, 0);
        let stop = walk(&mut |frame| {
            let callee_sp = sp;
            sp = frame.sp().lower_bound().unwrap_or(0) as usize;
            let is_by_tables = matches!(frame.method(), Method::Dwarf | Method::Ehabi);
            let limit = if is_by_tables { MAX_STEP_BY_TABLES } else { MAX_OTHER_STEP };
            if sp.wrapping_sub(callee_sp) > limit {
                chain_start = None;
            }
            if chain_start.is_none() && sp >= lowest {
                chain_start = Some(sp);
            }
            frames += 1;
            let is_done = (self.known..self.anchor).contains(&sp) || frames == MAX_FRAMES;
            if is_done { ControlFlow::Break(()) } else { ControlFlow::Continue(()) }
        });
        let lowest_end = if stop.is_complete() { lowest_root.min(self.known) } else { self.known };
        chain_start.filter(|_| (lowest_end..self.anchor).contains(&sp))
    }
}

/// Whether the range has no hole.
fn is_mapped(range: Range<usize>) -> bool {
    let _errno = SavedErrno::new();
    let start = range.start & !(PAGE - 1);
    // Pages may be larger than the smallest, and the call wants a real boundary.
    [start, start & !0x3fff, start & !0xffff].into_iter().any(|start| {
        let (length, flags) = (range.end.saturating_sub(start), libc::MS_ASYNC as usize);
        // SAFETY: an asynchronous `msync` changes nothing. The raw call is no cancellation point.
        unsafe {
            libc::syscall(libc::SYS_msync, ptr::without_provenance::<u8>(start), length, flags) == 0
        }
    })
}

#[cfg(test)]
mod tests {
    use unwind_core::{Cause, FrameKind, StackPointer};

    use super::*;

    const ANCHOR: usize = 0x4000_0000;

    /// Frames are given by their distance below the anchor in KiB, and so is the result.
    fn bottom(known: usize, frames: &[(usize, Method)], stop: Stop) -> Option<usize> {
        let address = |depth: usize| ANCHOR - (depth << 10);
        let (real_sp, known, notes) =
            (address(frames[0].0), address(known), ThreadNotes::current());
        let learner = StackLearner { notes, real_sp, anchor: ANCHOR, known, is_main: false };
        let bottom = learner.bottom_by_walk(0, |visit| {
            let sp = |depth| StackPointer::Exact(address(depth) as u64);
            let frame = |&(depth, method)| Frame::new(1, sp(depth), FrameKind::Return, method);
            let is_cut = frames.iter().map(frame).try_for_each(visit).is_break();
            if is_cut { Stop::Short(Cause::BufferFull) } else { stop }
        });
        bottom.map(|bottom| (ANCHOR - bottom) >> 10)
    }

    #[test]
    fn only_an_unbroken_chain_to_the_top_is_believed() {
        use Method::{Dwarf, FramePointer, Registers};
        let lost = Stop::Short(Cause::NoUnwindInfo);
        assert_eq!(bottom(0, &[(70, Registers), (5, Dwarf)], Stop::Complete), Some(70));
        assert_eq!(bottom(0, &[(70, Registers), (5, Dwarf)], lost), None);
        assert_eq!(bottom(8, &[(70, Registers), (5, Dwarf), (4, Dwarf)], lost), Some(70));
        // A fiber with a root of its own, and one whose frame pointer leads to the thread's stack.
        assert_eq!(bottom(0, &[(70, Registers), (68, Dwarf)], Stop::Complete), None);
        let linked = [(70, Registers), (9, FramePointer), (5, Dwarf)];
        assert_eq!(bottom(0, &linked, Stop::Complete), Some(9));
    }
}
