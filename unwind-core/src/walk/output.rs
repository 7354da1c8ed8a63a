//! The ways to get a walk's frames: into a buffer, through a callback, and one at a time.

use core::ops::ControlFlow;

use crate::cache::plan;
use crate::walk::fast::{self, Pause, WhenFull};
use crate::{Arch, Cause, Frame, Memory, Note, Stop, Unwinder, Walk};

/// How many frames are found before they are handed to a callback. More would take more of a
/// signal handler's stack, and fewer would restart the fast walk more often.
const BATCH_FRAMES: usize = 32;

impl<A: Arch, U: Unwinder<A> + ?Sized, M: Memory> Walk<'_, A, U, M> {
    /// Puts the remaining frames in `buffer`, and returns them with the reason for the end.
    ///
    /// This is the fast way to walk. If there are more frames than fit, the youngest are kept and
    /// the stop is [`Cause::BufferFull`].
    #[inline]
    pub fn fill<'b>(&mut self, buffer: &'b mut [Frame]) -> (&'b mut [Frame], Stop) {
        let mut count = self.write_first_frame(buffer);
        while self.stop.is_none() {
            let free = buffer.get_mut(count..).unwrap_or_default();
            let (followed, pause) = self.follow_cached_rules(free, WhenFull::Stop);
            count += followed;
            count += self.handle_pause(pause, buffer.get_mut(count));
        }
        let stop = self.stop.unwrap_or(Stop::Short(Cause::BufferFull));
        (buffer.get_mut(..count).unwrap_or_default(), stop)
    }

    /// Puts the next frames in `buffer`, as fast as [`fill`](Self::fill) does. A full buffer does not
    /// end the walk, so call it again until there is a [`stop`](Self::stop).
    #[inline(always)]
    pub fn fill_part<'b>(&mut self, buffer: &'b mut [Frame]) -> &'b mut [Frame] {
        let mut count = if buffer.is_empty() { 0 } else { self.write_first_frame(buffer) };
        while self.stop.is_none() && count < buffer.len() {
            let free = buffer.get_mut(count..).unwrap_or_default();
            let (followed, pause) = self.follow_cached_rules(free, WhenFull::ContinueLater);
            count += followed;
            if count < buffer.len() {
                count += self.handle_pause(pause, buffer.get_mut(count));
            }
        }
        buffer.get_mut(..count).unwrap_or_default()
    }

    /// Calls `visit` with each of the remaining frames, and returns the reason for the end.
    ///
    /// This walks as [`fill`](Self::fill) does, so it suits a handler that stores frames in a form
    /// of its own. `visit` breaks if it has no room for the frame that it was given, and the stop
    /// is then [`Cause::BufferFull`]. The walk runs some frames ahead of `visit`, so an observer may
    /// hear of frames that `visit` never gets.
    ///
    /// ```
    /// use core::ops::ControlFlow;
    /// use unwind_core::{Arch, Memory, Stop, Unwinder, Walk};
    ///
    /// fn addresses<A: Arch>(walk: Walk<A, impl Unwinder<A>, impl Memory>, out: &mut [u64]) -> Stop {
    ///     let mut slots = out.iter_mut();
    ///     walk.for_each_frame(|frame| match slots.next() {
    ///         Some(slot) => ControlFlow::Continue(*slot = frame.address()),
    ///         None => ControlFlow::Break(()),
    ///     })
    /// }
    /// ```
    #[inline(always)]
    pub fn for_each_frame(mut self, mut visit: impl FnMut(Frame) -> ControlFlow<()>) -> Stop {
        let mut batch = [Frame::ZEROED; BATCH_FRAMES];
        loop {
            if self.fill_part(&mut batch).iter().try_for_each(|frame| visit(*frame)).is_break() {
                return Stop::Short(Cause::BufferFull);
            }
            if let Some(stop) = self.stop {
                return stop;
            }
        }
    }

    #[inline(never)]
    fn fill_one(&mut self) -> Option<Frame> {
        if self.quick_entry.take().is_some_and(|entry| entry.has(plan::ROOT)) {
            self.stop = Some(self.stop_at_root());
            return None;
        }
        let frame = self.fill_part(&mut [Frame::ZEROED]).first().copied();
        if self.stop.is_none() {
            self.quick_entry = fast::entry_for_next_frame::<A>(&self.context, &self.at);
        }
        frame
    }

    /// Writes the frame that the registers describe, unless it is skipped or was yielded before.
    /// Says how many frames it wrote.
    #[inline(always)]
    fn write_first_frame(&mut self, buffer: &mut [Frame]) -> usize {
        if self.has_started {
            return 0;
        }
        self.has_started = true;
        self.context.tell(Note::Frame(self.at.frame()));
        match (self.context.options.skip, buffer.first_mut()) {
            (0, Some(first)) => {
                *first = self.at.frame();
                return 1;
            }
            (0, None) => self.stop = Some(Stop::Short(Cause::BufferFull)),
            _ => self.context.options.skip -= 1,
        }
        0
    }

    #[inline(always)]
    fn follow_cached_rules(&mut self, buffer: &mut [Frame], when_full: WhenFull) -> (usize, Pause) {
        self.quick_entry = None;
        let link = self.link_of_first_frame();
        fast::follow_cached_rules::<A>(
            &self.context,
            self.memory,
            &mut self.at,
            link,
            buffer,
            when_full,
        )
    }

    /// Ends the walk, or makes the step that the fast walk could not. Says how many frames it put
    /// in `slot`: one or none.
    #[inline(always)]
    fn handle_pause(&mut self, pause: Pause, slot: Option<&mut Frame>) -> usize {
        match pause {
            Pause::Root => self.stop = Some(self.stop_at_root()),
            Pause::Full => self.stop = Some(Stop::Short(Cause::BufferFull)),
            _ => return self.take_general_step(pause == Pause::NoRule, slot),
        }
        0
    }
}

impl<A: Arch, U: Unwinder<A> + ?Sized, M: Memory> Iterator for Walk<'_, A, U, M> {
    type Item = Frame;

    #[inline(always)]
    fn next(&mut self) -> Option<Frame> {
        if let Some(entry) = &mut self.quick_entry
            && let Some(frame) =
                fast::next_frame::<A>(&self.context, self.memory, &mut self.at, entry)
        {
            return Some(frame);
        }
        self.fill_one()
    }
}
