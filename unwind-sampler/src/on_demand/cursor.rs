//! A walk that its user drives one frame at a time.

use std::fmt;
use std::ops::ControlFlow;

use unwind_core::{Arch, Bookmark, Cause, Frame, FrameKind, Method, Registers, StackPointer, Stop};

use super::survey;
use crate::arch::Native;
use crate::error::Unavailable;
use crate::walk::{LibraryCheck, LiveWalk, Output};

/// Borrowing a workspace costs as much as ten steps, so frames are found this many at a time.
const BATCH_FRAMES: usize = 30;
/// Many users want only the youngest few.
const FIRST_BATCH_FRAMES: usize = 10;

/// A place in the current thread's stack, which moves from a frame to its caller.
///
/// It borrows nothing, so it can be copied, or dropped halfway. It holds for as long as the function
/// that its first registers describe has not returned. After that its frames are junk, but no call
/// faults. Its methods fail with too many walks under way, or too little memory to set up.
#[derive(Clone, Copy)]
pub struct Cursor {
    /// The registers of this frame or a younger one.
    origin: Registers<Native>,
    /// How many steps lie between the origin and the first of the batch.
    steps_before_batch: usize,
    batch: [Frame; BATCH_FRAMES],
    /// This frame's index in the batch, and that of the last one there.
    present: usize,
    last: usize,
    rest: Rest,
}

/// What comes after the last frame of the batch.
#[derive(Clone, Copy)]
enum Rest {
    /// The callers of the origin, which that frame is.
    Unread,
    After(Bookmark),
    Nothing(Stop),
}

impl Cursor {
    /// A cursor at the frame that `registers` describe. It reads nothing yet.
    #[inline(always)]
    pub fn new(registers: &Registers<Native>) -> Self {
        let sp = StackPointer::Exact(registers.sp());
        let mut batch = [Frame::default(); BATCH_FRAMES];
        batch[0] = Frame::new(registers.pc(), sp, registers.kind(), Method::Registers);
        let (origin, rest) = (*registers, Rest::Unread);
        Self { origin, steps_before_batch: 0, batch, present: 0, last: 0, rest }
    }

    /// The frame that it is at.
    #[inline]
    pub fn frame(&self) -> &Frame {
        self.batch.get(self.present).unwrap_or(&self.batch[0])
    }

    /// The frame's address as [`addresses`](super::addresses()) gives it. The first frame has the
    /// Thumb bit of its registers.
    #[inline]
    pub fn address(&self) -> usize {
        let is_first = self.frame().method() == Method::Registers;
        let has_bit = Native::HAS_THUMB && is_first && self.origin.thumb() == Some(true);
        machine_address(self.frame()) | usize::from(has_bit)
    }

    /// Moves to the caller. If there is none to be found, it stays where it is and says why.
    #[inline]
    pub fn step(&mut self) -> Result<ControlFlow<Stop>, Unavailable> {
        if self.present == self.last {
            return self.step_into_next_batch();
        }
        self.present += 1;
        Ok(ControlFlow::Continue(()))
    }

    #[inline(never)]
    fn step_into_next_batch(&mut self) -> Result<ControlFlow<Stop>, Unavailable> {
        while self.present == self.last {
            match self.rest {
                Rest::Nothing(stop) => return Ok(ControlFlow::Break(stop)),
                Rest::Unread => self.read_batch(None)?,
                Rest::After(bookmark) => self.read_batch(Some(&bookmark))?,
            }
        }
        self.present += 1;
        Ok(ControlFlow::Continue(()))
    }

    /// All that can be recovered of the frame's registers.
    ///
    /// This reads the tables of each frame since the last call, so it costs far more than a step.
    pub fn registers(&mut self) -> Result<Registers<Native>, Unavailable> {
        let (frame, steps) = (*self.frame(), self.steps_before_batch + self.present);
        if steps == 0 {
            return Ok(self.origin);
        }
        let mut output = RegistersOf { frame, steps, found: None, has_gap: false };
        survey::walk(&self.origin, &mut output)?;
        let Some(registers) = output.found else {
            return Ok(Registers::new(frame.address(), frame.sp().exact().unwrap_or(0)));
        };
        // Starting here spares the next call those frames. But registers cannot say that SP is only
        // a bound, or that frames were missed.
        if registers.get(Native::SP).is_some() && !output.has_gap {
            (self.origin, self.batch[0], self.rest) = (registers, frame, Rest::Unread);
            (self.steps_before_batch, self.present, self.last) = (0, 0, 0);
        }
        Ok(registers)
    }

    /// Makes this frame the first of a new batch.
    #[inline(never)]
    fn read_batch(&mut self, after: Option<&Bookmark>) -> Result<(), Unavailable> {
        let first = *self.frame();
        self.steps_before_batch += self.present;
        (self.present, self.last) = (0, 0);
        let wanted = if after.is_some() { BATCH_FRAMES } else { FIRST_BATCH_FRAMES };
        let mut output =
            Batch { first, after, frames: &mut self.batch, wanted, count: 0, next: None };
        let stop = survey::walk(&self.origin, &mut output);
        let Batch { count, next, .. } = output;
        self.batch[0] = first;
        self.rest = next.map_or(Rest::Nothing(stop?), Rest::After);
        self.last = count.saturating_sub(1);
        Ok(())
    }
}

/// An address with the Thumb bit that a return to it would have.
#[inline(always)]
pub(super) fn machine_address(frame: &Frame) -> usize {
    let has_bit = Native::HAS_THUMB && frame.is_thumb() && frame.kind() == FrameKind::Return;
    frame.address() as usize | usize::from(has_bit)
}

/// A known frame and its next callers.
struct Batch<'a> {
    first: Frame,
    /// Where that frame is in the walk, unless it is the origin.
    after: Option<&'a Bookmark>,
    frames: &'a mut [Frame; BATCH_FRAMES],
    wanted: usize,
    count: usize,
    next: Option<Bookmark>,
}

impl Output for Batch<'_> {
    #[inline(always)]
    fn take(
        &mut self,
        mut walk: LiveWalk<'_, '_>,
        check: &mut LibraryCheck<'_>,
        _: &mut [Frame],
    ) -> Stop {
        if let Some(bookmark) = self.after {
            walk = walk.after(*bookmark);
        }
        // The first frame is checked again, as this workspace may have old rules for its address.
        self.frames[0] = self.first;
        let known = usize::from(self.after.is_some());
        let count = known
            + walk.fill_part(self.frames.get_mut(known..self.wanted).unwrap_or_default()).len();
        self.count = check.count_sound(self.frames.get(..count).unwrap_or_default());
        self.next = walk.bookmark().filter(|_| check.is_passed());
        walk.stop().unwrap_or(Stop::Short(Cause::BufferFull))
    }
}

/// The registers of a frame that lies a number of steps from the origin.
struct RegistersOf {
    frame: Frame,
    steps: usize,
    found: Option<Registers<Native>>,
    has_gap: bool,
}

impl Output for RegistersOf {
    fn take(
        &mut self,
        mut walk: LiveWalk<'_, '_>,
        check: &mut LibraryCheck<'_>,
        _: &mut [Frame],
    ) -> Stop {
        let sound = walk.by_ref().take_while(|frame| check.is_sound(frame));
        let reached = sound.inspect(|frame| self.has_gap |= frame.gap().is_some()).nth(self.steps);
        let is_same = reached.is_some_and(|frame| frame.address() == self.frame.address());
        self.found = is_same.then(|| *walk.registers());
        walk.stop().unwrap_or(Stop::Short(Cause::BufferFull))
    }
}

impl fmt::Debug for Cursor {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_struct("Cursor").field("frame", self.frame()).finish_non_exhaustive()
    }
}
