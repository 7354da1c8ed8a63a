//! The caller's room for a walk's frames.

use std::ops::ControlFlow;

use unwind_core::{Frame, Stop};

use crate::boundary::growable::{self, Growable};
use crate::boundary::{Fault, argument};
use crate::frame::{stop_number, uwc_frame, uwc_stop};

/// The size of a frame in the first release.
const FIRST_FRAME_SIZE: usize = 24;

/// Where a walk puts its frames, and what it found. Make one with `uwc_make_trace`, and reuse it.
#[derive(Clone, Copy)]
#[repr(C)]
pub struct uwc_trace {
    size: usize,
    /// Your array, which is filled youngest frame first. A full one ends the walk.
    frames: *mut uwc_frame,
    capacity: usize,
    /// `sizeof(uwc_frame)`.
    frame_size: usize,
    /// Out: how many frames there are.
    count: usize,
    /// Out: a `uwc_stop`. After an error there are no frames, and it is `UWC_STOP_NO_PROGRESS`.
    stop: u32,
    /// How many instructions code analysis may follow in one walk, or 0 for no limit.
    analysis_budget: u32,
}

// SAFETY: it starts with its size, and has only numbers and pointers.
unsafe impl Growable for uwc_trace {}

/// Fills a trace.
pub(crate) struct TraceWriter {
    place: *mut uwc_trace,
    trace: uwc_trace,
}

impl TraceWriter {
    /// Empties the trace, so that a failed walk does not pass for an earlier or a complete one.
    ///
    /// # Safety
    ///
    /// `place` must be null, or it and its array must stay valid while the writer lives.
    #[inline(always)]
    pub(crate) unsafe fn new(place: *mut uwc_trace) -> Result<Self, Fault> {
        // SAFETY: the caller's promise. Every version of the struct has these fields.
        let trace = unsafe {
            let trace = growable::read(place, "trace")?;
            (&raw mut (*place).count).write_unaligned(0);
            (&raw mut (*place).stop).write_unaligned(uwc_stop::UWC_STOP_NO_PROGRESS as u32);
            uwc_trace { count: 0, ..trace }
        };
        growable::check_size(trace.frame_size, FIRST_FRAME_SIZE, "frame_size")?;
        argument::check_array(trace.frames, trace.capacity, trace.frame_size, "frames")?;
        Ok(Self { place, trace })
    }

    #[inline(always)]
    pub(crate) fn analysis_budget(&self) -> u32 {
        if self.trace.analysis_budget == 0 { u32::MAX } else { self.trace.analysis_budget }
    }

    #[inline(always)]
    pub(crate) fn push(&mut self, frame: Frame) -> ControlFlow<()> {
        let uwc_trace { frames, capacity, frame_size, count, .. } = self.trace;
        if count == capacity {
            return ControlFlow::Break(());
        }
        // SAFETY: the array has room for `capacity` frames of that size.
        unsafe {
            growable::write_resized(frames.byte_add(count * frame_size), frame_size, &frame.into());
        }
        self.trace.count += 1;
        ControlFlow::Continue(())
    }

    #[inline(always)]
    pub(crate) fn finish(self, stop: Stop) -> Result<(), Fault> {
        let trace = uwc_trace { stop: stop_number(stop).into(), ..self.trace };
        // SAFETY: the promise that was made to `new`.
        unsafe { growable::write(self.place, &trace, "trace") }
    }
}
