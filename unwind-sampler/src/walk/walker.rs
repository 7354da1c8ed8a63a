//! The entry points for those who want bare frames.

use std::ops::ControlFlow;

use unwind_core::{Frame, Registers, Stop};

use super::budget::{NO_BUDGET, SAMPLER_BUDGET};
use super::output::{Buffer, Callback, Output};
use super::{Lease, Start};
use crate::arch::{self, Native};
use crate::error::Unavailable;

type Filled<'a> = Result<(&'a mut [Frame], Stop), Unavailable>;

/// Puts the current thread's stack in `buffer`, youngest frame first, and says why it ends there.
/// The first frame is the caller's, with a return address.
///
/// **A signal handler or an allocator may call this**, even while another call is under way.
///
/// ```
/// use unwind_sampler::Frame;
///
/// unwind_sampler::init();
/// let mut buffer = [Frame::default(); 128];
/// let (frames, stop) = unwind_sampler::backtrace(&mut buffer)?;
/// assert!(frames.len() > 1 && stop.is_complete());
/// # Ok::<(), unwind_sampler::Unavailable>(())
/// ```
///
/// # Errors
///
/// Before [`init`](crate::init), or with too many walks under way.
#[inline(never)]
pub fn backtrace(buffer: &mut [Frame]) -> Result<(&mut [Frame], Stop), Unavailable> {
    let registers = arch::registers_here();
    fill(&Start::in_this_function(&registers, NO_BUDGET), buffer)
}

/// Like [`backtrace`], from `registers` of the current thread: those of
/// [`registers_from_context`](crate::registers_from_context), usually. No value in them makes it fault.
///
/// **A signal handler or an allocator may call this.** A [`Walker`] can limit the time that it takes.
///
/// # Errors
///
/// Before [`init`](crate::init), or with too many walks under way.
pub fn walk<'a>(
    registers: &Registers<Native>,
    buffer: &'a mut [Frame],
) -> Result<(&'a mut [Frame], Stop), Unavailable> {
    Walker::new().walk(registers, buffer)
}

/// [`backtrace`] and [`walk`] with a budget, or with a callback in place of the buffer.
///
/// **A signal handler or an allocator may call all of it.** Each walk fails before
/// [`init`](crate::init), or with too many walks under way.
///
/// ```
/// use std::ops::ControlFlow;
/// use unwind_sampler::Walker;
///
/// const WALKER: Walker = Walker::new().with_analysis_budget(Walker::SAMPLER_BUDGET);
///
/// unwind_sampler::init();
/// let mut addresses = [0; 64];
/// let mut free = addresses.iter_mut();
/// WALKER.for_each_frame_here(|frame| match free.next() {
///     Some(place) => ControlFlow::Continue(*place = frame.address()),
///     None => ControlFlow::Break(()),
/// })?;
/// assert_ne!(addresses[0], 0);
/// # Ok::<(), unwind_sampler::Unavailable>(())
/// ```
#[derive(Clone, Copy, Debug)]
pub struct Walker {
    budget: u32,
}

impl Walker {
    /// The budget that a [`Sampler`](crate::Sampler) gives each sample. It is meant to take about
    /// 100 µs on a server's processor, so a later version may change it.
    pub const SAMPLER_BUDGET: u32 = SAMPLER_BUDGET;

    /// A walker with no budget.
    pub const fn new() -> Self {
        Self { budget: NO_BUDGET }
    }

    /// Limits how many instructions code analysis may follow in one walk.
    ///
    /// A walk that needs more ends with [`Cause::OverBudget`](unwind_core::Cause::OverBudget). The
    /// next call of [`init`](crate::init), or a running sampler, finishes that analysis for later
    /// walks, unless its answer depends on the sample. So call `init` now and then.
    #[must_use]
    pub const fn with_analysis_budget(self, instructions: u32) -> Self {
        Self { budget: instructions }
    }

    /// As [`backtrace`].
    #[inline(never)]
    pub fn backtrace(self, buffer: &mut [Frame]) -> Result<(&mut [Frame], Stop), Unavailable> {
        let registers = arch::registers_here();
        fill(&Start::in_this_function(&registers, self.budget), buffer)
    }

    /// As [`walk`].
    pub fn walk<'a>(
        self,
        registers: &Registers<Native>,
        buffer: &'a mut [Frame],
    ) -> Result<(&'a mut [Frame], Stop), Unavailable> {
        fill(&Start::claimed(registers, self.budget), buffer)
    }

    /// Calls `visit` with each frame that [`backtrace`] would give. It breaks if it has no room for
    /// the frame that it was given, and the stop is then
    /// [`Cause::BufferFull`](unwind_core::Cause::BufferFull).
    ///
    /// `visit` must return, since the walk holds a workspace. It may run on another stack and with
    /// all signals blocked, and a panic in it may abort.
    #[inline(never)]
    pub fn for_each_frame_here(
        self,
        visit: impl FnMut(Frame) -> ControlFlow<()>,
    ) -> Result<Stop, Unavailable> {
        let registers = arch::registers_here();
        run(&Start::in_this_function(&registers, self.budget), &mut Callback::new(visit))
    }

    /// The same with each frame that [`walk`] would give.
    pub fn for_each_frame_at(
        self,
        registers: &Registers<Native>,
        visit: impl FnMut(Frame) -> ControlFlow<()>,
    ) -> Result<Stop, Unavailable> {
        run(&Start::claimed(registers, self.budget), &mut Callback::new(visit))
    }
}

impl Default for Walker {
    fn default() -> Self {
        Self::new()
    }
}

#[inline(always)]
fn run(start: &Start<'_>, output: &mut impl Output) -> Result<Stop, Unavailable> {
    Ok(start.walk(&mut Lease::claim(start.thread)?, output).stop)
}

#[inline(always)]
fn fill<'a>(start: &Start<'_>, frames: &'a mut [Frame]) -> Filled<'a> {
    let mut buffer = Buffer::new(frames);
    let stop = run(start, &mut buffer)?;
    Ok((buffer.into_filled(), stop))
}
