//! The merge of native frames, labels and JIT frames.

use core::cmp::Reverse;
use core::fmt;
use core::iter::{Fuse, FusedIterator};
use core::ops::Range;

use unwind_core::{Cause, Frame, Stop};

use crate::label::Kind;
use crate::placement::{NativeStack, OUTERMOST_FRAME, Place};
use crate::{JitCode, JitFrame, JitFunction, Label, Labels, MergedFrame};

/// An iterator over one stack made of several, **root first**. It does not allocate.
///
/// A label comes out as the child of the native frame that holds its address. The order within
/// each input never changes. Where the stack pointers do not tell which frame holds a label, it is
/// placed as near to the root as it may be.
///
/// Give all inputs before you take the first frame.
#[derive(Clone)]
#[must_use]
pub struct Merge<'a, L = Labels<'a>> {
    natives: NativeCursor<'a>,
    /// Why the walk was cut short, until the `Incomplete` frame for that has been yielded.
    cut_short: Option<Cause>,
    labels: Fuse<L>,
    next_label: Option<Label<'a>>,
    /// The position of `next_label`. A label without an address keeps that of the one before it.
    label_position: Position,
    /// The stack addresses of the profiler's own frames.
    hidden: Range<u64>,
    labels_ended: bool,
    /// The engine's frames that have not been yielded yet, leaf first.
    jit_frames: &'a [JitFrame<'a>],
    jit_position: Option<Position>,
}

/// Where a label or an engine's frame belongs in the merged stack: after so many native steps.
/// Entries that follow the same step are ordered by falling stack address.
type Position = (usize, Reverse<u64>);

/// Goes through the native frames from the root. Each takes two steps, the frame itself and then
/// the gap below it, so that a label can be placed on either side of a gap.
#[derive(Clone)]
struct NativeCursor<'a> {
    stack: NativeStack<'a>,
    steps_done: usize,
    /// No label or engine frame is due before this many steps are done.
    next_other_input: usize,
    jit_code: Option<&'a dyn JitCode>,
    has_engine_frames: bool,
    /// How many functions of the current JIT frame have been yielded.
    inline_depth: usize,
    /// Whether unnamed JIT code has a JIT frame to fold into.
    in_jit: bool,
}

impl<'a> Merge<'a> {
    /// Starts from a walk's frames, leaf first, and the reason why it ended.
    pub fn new(frames: &'a [Frame], stop: Stop) -> Self {
        Self {
            natives: NativeCursor {
                stack: NativeStack::new(frames, stop.cause().is_none()),
                steps_done: 0,
                next_other_input: 0,
                jit_code: None,
                has_engine_frames: false,
                inline_depth: 0,
                in_jit: false,
            },
            cut_short: stop.cause(),
            labels: Labels::default().fuse(),
            next_label: None,
            label_position: (0, Reverse(u64::MAX)),
            hidden: 0..0,
            labels_ended: true,
            jit_frames: &[],
            jit_position: None,
        }
    }
}

impl<'a, L: Iterator<Item = Label<'a>>> Merge<'a, L> {
    /// Adds labels, oldest first: [`Labels`], or those of a label stack of your own.
    pub fn labels<I: IntoIterator<Item = Label<'a>>>(self, labels: I) -> Merge<'a, I::IntoIter> {
        let Self {
            natives,
            cut_short,
            next_label,
            label_position,
            hidden,
            jit_frames,
            jit_position,
            ..
        } = self;
        let labels = labels.into_iter().fuse();
        Merge {
            natives,
            cut_short,
            labels,
            next_label,
            label_position,
            hidden,
            labels_ended: false,
            jit_frames,
            jit_position,
        }
    }

    /// Says which native frames are generated code. Each becomes the functions that `code` names.
    /// One without a name folds into its JIT caller, or else is [`JitFunction::UNNAMED`].
    pub fn jit_code(mut self, code: &'a dyn JitCode) -> Self {
        self.natives.jit_code = Some(code);
        self
    }

    /// Adds the frames that an engine reports, leaf first. They replace the native frames that are
    /// in `code`, stubs included.
    pub fn jit_frames(mut self, frames: &'a [JitFrame<'a>], code: &'a dyn JitCode) -> Self {
        self.jit_frames = frames;
        self.natives.has_engine_frames = !frames.is_empty();
        self.jit_code(code)
    }

    /// Ends a synchronous backtrace where the profiler's own frames begin.
    ///
    /// `stack_address` is that of a variable in the profiler's outermost function, which must not
    /// be inlined. That frame, all younger ones and their labels are left out.
    pub fn ending_at(mut self, stack_address: u64) -> Self {
        let stack = &mut self.natives.stack;
        if let Place::In(index) | Place::Above(index) = stack.place(stack_address) {
            stack.frames = stack.frames.get(index + 1..).unwrap_or_default();
        }
        let callers_sp = stack.frames.first().and_then(|frame| frame.sp().lower_bound());
        let near = |sp: &u64| sp.wrapping_sub(stack_address) < OUTERMOST_FRAME;
        let top = callers_sp.filter(near).unwrap_or(stack_address.saturating_add(1));
        self.hidden = stack_address.saturating_sub(OUTERMOST_FRAME)..top;
        self
    }

    #[inline(never)]
    fn next_of_any_input(&mut self) -> Option<MergedFrame<'a>> {
        if let Some(cause) = self.cut_short.take() {
            return Some(MergedFrame::Incomplete(cause));
        }
        loop {
            let (label, jit) = (self.peek_label(), self.peek_jit_frame());
            let is_due = |position: &Position| position.0 <= self.natives.steps_done;
            let frame = match (label.filter(is_due), jit.filter(is_due)) {
                (Some(label), Some(jit)) if label < jit => self.take_label(),
                (_, Some(_)) => self.take_jit_frame(),
                (Some(_), None) => self.take_label(),
                (None, None) => {
                    let next_position = label.into_iter().chain(jit).min();
                    self.natives.next_other_input =
                        next_position.map_or(usize::MAX, |(steps, _)| steps);
                    self.natives.step(jit.map(|(steps, _)| steps))?
                }
            };
            if frame.is_some() {
                return frame;
            }
        }
    }

    fn peek_label(&mut self) -> Option<Position> {
        if self.next_label.is_none() && !self.labels_ended {
            let is_shown =
                |label: &Label<'_>| !label.address().is_some_and(|at| self.hidden.contains(&at));
            self.next_label = self.labels.next().filter(is_shown);
            self.labels_ended = self.next_label.is_none();
            if let Some(address) = self.next_label.and_then(|label| label.address()) {
                self.label_position = (
                    self.natives.steps_before(self.natives.stack.place(address)),
                    Reverse(address),
                );
            }
        }
        self.next_label.is_some().then_some(self.label_position)
    }

    fn peek_jit_frame(&mut self) -> Option<Position> {
        let address = self.jit_frames.last()?.stack_address;
        Some(*self.jit_position.get_or_insert_with(|| {
            let place = match self.natives.stack.place(address) {
                // If the walk missed the native frame for this one, its address lies beyond the
                // leaf or seems to be in its native callee.
                Place::In(0) | Place::Elsewhere if self.natives.stack.is_below_leaf(address) => {
                    Place::In(0)
                }
                Place::In(index) if self.natives.is_exact_native(index) => Place::Above(index),
                place => place,
            };
            (self.natives.steps_before(place), Reverse(address))
        }))
    }

    fn take_label(&mut self) -> Option<MergedFrame<'a>> {
        let label = self.next_label.take()?;
        match label.kind {
            Kind::Label => Some(MergedFrame::Label(label)),
            Kind::Marker => None,
            // Without its JIT version, the function would not be shown at all.
            Kind::Replaced if !self.jit_frames.is_empty() || self.natives.has_named_jit_left() => {
                None
            }
            Kind::Interpreted | Kind::Replaced => Some(MergedFrame::Interpreted(label)),
        }
    }

    fn take_jit_frame(&mut self) -> Option<MergedFrame<'a>> {
        let (frame, younger) = self.jit_frames.split_last()?;
        (self.jit_frames, self.jit_position, self.natives.in_jit) = (younger, None, true);
        Some(MergedFrame::Jit(frame.function))
    }
}

impl<'a, L: Iterator<Item = Label<'a>>> Iterator for Merge<'a, L> {
    type Item = MergedFrame<'a>;

    #[inline]
    fn next(&mut self) -> Option<MergedFrame<'a>> {
        match self.natives.plain_step() {
            Some(frame) => Some(MergedFrame::native(*frame)),
            None => self.next_of_any_input(),
        }
    }

    /// Gives what `next` would, but a plain native frame reaches `fold` without a copy through memory.
    #[inline]
    fn fold<B, F: FnMut(B, MergedFrame<'a>) -> B>(mut self, mut folded: B, mut fold: F) -> B {
        loop {
            while let Some(frame) = self.natives.plain_step() {
                folded = fold(folded, MergedFrame::native(*frame));
            }
            let Some(frame) = self.next_of_any_input() else { return folded };
            folded = fold(folded, frame);
        }
    }
}

impl<'a, L: Iterator<Item = Label<'a>>> FusedIterator for Merge<'a, L> {}

impl<L> fmt::Debug for Merge<'_, L> {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_struct("Merge").field("frames", &self.natives.stack.frames).finish_non_exhaustive()
    }
}

impl<'a> NativeCursor<'a> {
    fn steps_before(&self, place: Place) -> usize {
        let steps_above = |index: usize| 2 * (self.stack.frames.len() - 1 - index);
        match place {
            Place::In(index) => steps_above(index) + 1,
            Place::Above(index) => steps_above(index),
            Place::Elsewhere => 0,
        }
    }

    /// The frames, leaf first, whose second step is not done.
    #[inline]
    fn left(&self) -> &'a [Frame] {
        let frames = self.stack.frames;
        frames.get(..frames.len().saturating_sub(self.steps_done / 2)).unwrap_or_default()
    }

    /// `None` at the end, and `Some(None)` for a step that shows nothing. The engine's next frame
    /// is due after `engine_position` steps.
    #[inline]
    fn step(&mut self, engine_position: Option<usize>) -> Option<Option<MergedFrame<'a>>> {
        let frame = self.left().last()?;
        if self.steps_done % 2 == 1 {
            self.steps_done += 1;
            self.in_jit &= frame.gap().is_none();
            return Some(frame.gap().map(MergedFrame::Incomplete));
        }
        if self.inline_depth > 0 || self.is_jit(frame) {
            return Some(self.jit_step(frame, engine_position).map(MergedFrame::Jit));
        }
        self.steps_done += if frame.gap().is_some() { 1 } else { 2 };
        self.in_jit = false;
        Some(Some(MergedFrame::native(*frame)))
    }

    /// Takes both steps at once in the usual case: a frame of native code with no gap and no entry
    /// due before it.
    #[inline]
    fn plain_step(&mut self) -> Option<&'a Frame> {
        let frame = self.left().last()?;
        let is_next = self.steps_done < self.next_other_input && self.steps_done.is_multiple_of(2);
        if !is_next || frame.gap().is_some() || self.is_jit(frame) {
            return None;
        }
        self.steps_done += 2;
        self.in_jit = false;
        Some(frame)
    }

    fn jit_step(
        &mut self,
        frame: &Frame,
        engine_position: Option<usize>,
    ) -> Option<JitFunction<'a>> {
        /// Without this limit, a [`JitCode`] that ignores the depth would yield functions for ever.
        const MAX_INLINE_DEPTH: usize = 1024;

        let names = self
            .jit_code
            .filter(|_| !self.has_engine_frames && self.inline_depth < MAX_INLINE_DEPTH);
        let named = names.and_then(|code| code.function(frame.lookup_address(), self.inline_depth));
        let is_covered = named.is_some()
            || self.in_jit
            || engine_position.is_some_and(|steps| steps <= self.end_of_jit_run());
        self.in_jit = true;
        if named.is_some() {
            self.inline_depth += 1;
            return named;
        }
        self.inline_depth = 0;
        self.steps_done += 1;
        (!is_covered).then_some(JitFunction::UNNAMED)
    }

    /// The steps that will be done when the next frame that is not JIT code comes.
    fn end_of_jit_run(&self) -> usize {
        self.steps_done
            + 2 * self.left().iter().rev().take_while(|frame| self.is_jit(frame)).count()
    }

    #[inline]
    fn is_jit(&self, frame: &Frame) -> bool {
        self.jit_code.is_some_and(|code| code.contains(frame.lookup_address()))
    }

    fn is_exact_native(&self, index: usize) -> bool {
        self.stack
            .frames
            .get(index)
            .is_some_and(|frame| frame.sp().exact().is_some() && !self.is_jit(frame))
    }

    fn has_named_jit_left(&self) -> bool {
        let Some(code) = self.jit_code.filter(|_| !self.has_engine_frames) else { return false };
        let mut left = self.left().iter().rev().skip(self.steps_done % 2);
        left.any(|frame| self.is_jit(frame) && code.function(frame.lookup_address(), 0).is_some())
    }
}
