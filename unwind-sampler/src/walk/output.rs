//! Where a walk's frames go: into a buffer, or to a callback.

use std::ops::ControlFlow;

use unwind_core::{Frame, Stop, Walk};

use super::LiveStack;
use super::chain::LiveChain;
use super::library_check::LibraryCheck;
use crate::arch::Native;

pub(crate) type LiveWalk<'a, 'b> = Walk<'a, Native, LiveChain<'b>, LiveStack<'b>>;

/// A walk is made again if a library turns out to have changed, so an output may be given several.
pub(crate) trait Output {
    /// How many frames have been passed on for good, and so must be left out of another attempt.
    #[inline(always)]
    fn delivered(&self) -> usize {
        0
    }

    /// Runs the walk, and keeps its frames as far as they pass the check. `room` is for an output
    /// that keeps them in another form, and spares the caller's stack.
    fn take(
        &mut self,
        walk: LiveWalk<'_, '_>,
        check: &mut LibraryCheck<'_>,
        room: &mut [Frame],
    ) -> Stop;
}

pub(super) struct Buffer<'a> {
    frames: &'a mut [Frame],
    count: usize,
}

impl<'a> Buffer<'a> {
    #[inline]
    pub(super) fn new(frames: &'a mut [Frame]) -> Self {
        Self { frames, count: 0 }
    }

    #[inline]
    pub(super) fn into_filled(self) -> &'a mut [Frame] {
        self.frames.get_mut(..self.count).unwrap_or_default()
    }
}

impl Output for Buffer<'_> {
    #[inline(always)]
    fn take(
        &mut self,
        mut walk: LiveWalk<'_, '_>,
        check: &mut LibraryCheck<'_>,
        _: &mut [Frame],
    ) -> Stop {
        let (frames, stop) = walk.fill(self.frames);
        self.count = check.count_sound(frames);
        stop
    }
}

pub(super) struct Callback<F> {
    visit: F,
    delivered: usize,
}

impl<F> Callback<F> {
    #[inline]
    pub(super) fn new(visit: F) -> Self {
        Self { visit, delivered: 0 }
    }
}

impl<F: FnMut(Frame) -> ControlFlow<()>> Output for Callback<F> {
    #[inline(always)]
    fn delivered(&self) -> usize {
        self.delivered
    }

    #[inline(always)]
    fn take(
        &mut self,
        walk: LiveWalk<'_, '_>,
        check: &mut LibraryCheck<'_>,
        _: &mut [Frame],
    ) -> Stop {
        let (visit, mut delivered) = (&mut self.visit, self.delivered);
        let stop = walk.for_each_frame(|frame| {
            if !check.is_sound(&frame) {
                return ControlFlow::Break(());
            }
            delivered += 1;
            visit(frame)
        });
        self.delivered = delivered;
        stop
    }
}
