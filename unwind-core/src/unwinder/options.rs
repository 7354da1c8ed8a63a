//! What a walk can be told beside its registers and stack.

use core::fmt;

use crate::unwinder::cursor::{UNKNOWN, known};
use crate::{Cause, Frame};

/// A native frame that is known to be on the stack: one that has called into JIT code.
///
/// A walk that gets lost goes on from the next one, and marks the gap. A step that passes over one
/// without meeting it is rejected, so its SP must be the frame's own at the call.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Hash)]
pub struct ResumePoint {
    pub(crate) return_address: u64,
    pub(crate) sp: u64,
    pub(crate) fp: u64,
    pub(crate) thumb_fp: u64,
}

impl ResumePoint {
    /// The frame that will go on at `return_address` (with its Thumb bit) and `sp`. An address
    /// elsewhere in the function does as well, if the frame has the same shape there.
    pub const fn new(return_address: u64, sp: u64) -> Self {
        Self { return_address, sp, fp: UNKNOWN, thumb_fp: UNKNOWN }
    }

    /// This point, with the frame's [`Arch::FP`](crate::Arch::FP).
    #[must_use]
    pub const fn with_frame_pointer(mut self, value: u64) -> Self {
        self.fp = value;
        self
    }

    /// This point, with the frame's [`Arch::THUMB_FP`](crate::Arch::THUMB_FP).
    #[must_use]
    pub const fn with_thumb_frame_pointer(mut self, value: u64) -> Self {
        self.thumb_fp = value;
        self
    }

    /// The return address, as it was given.
    pub const fn return_address(&self) -> u64 {
        self.return_address
    }

    /// The stack pointer.
    pub const fn sp(&self) -> u64 {
        self.sp
    }

    /// The frame pointer, if it was given.
    pub const fn frame_pointer(&self) -> Option<u64> {
        known(self.fp)
    }

    /// The Thumb frame pointer, if it was given.
    pub const fn thumb_frame_pointer(&self) -> Option<u64> {
        known(self.thumb_fp)
    }
}

/// One remark on how a step is being made, for [`WalkOptions::with_observer`].
#[derive(Clone, Copy, Debug)]
#[non_exhaustive]
pub enum Note<'a> {
    /// A line for people: a table entry, a rule, a reason. The wording may change.
    Text(fmt::Arguments<'a>),
    /// The instruction at this address was followed.
    Instruction(u64),
    /// The Thumb instruction at this address was followed.
    ThumbInstruction(u64),
    /// The walk has come to this frame. The notes that follow are about the step to its caller.
    Frame(Frame),
    /// The last answer failed the walk's checks. A line of text follows that says the same.
    Rejected(Cause),
}

/// The options of a [`Walk`](crate::Walk).
#[derive(Clone, Copy)]
pub struct WalkOptions<'a> {
    pub(crate) address_mask: Option<u64>,
    pub(crate) skip: usize,
    /// The largest value stands for no limit, since the count of what was spent stops there.
    pub(crate) analysis_budget: u32,
    pub(crate) trusts_addresses: bool,
    pub(crate) resume_points: &'a [ResumePoint],
    pub(crate) observer: Option<&'a dyn Fn(Note<'_>)>,
}

impl<'a> WalkOptions<'a> {
    /// The defaults.
    pub const fn new() -> Self {
        Self {
            address_mask: None,
            skip: 0,
            analysis_budget: u32::MAX,
            trusts_addresses: false,
            resume_points: &[],
            observer: None,
        }
    }

    /// Sets the bits of an AArch64 return address that hold a signature, and are cleared.
    /// The default is what the [code map](crate::CodeMap::pointer_auth_mask) says, or else bits 48
    /// to 63. A kernel with 39-bit addresses signs bits 39 and up.
    #[must_use]
    pub const fn with_pointer_auth_mask(mut self, signature_bits: u64) -> Self {
        self.address_mask = Some(!signature_bits);
        self
    }

    /// Leaves out this many of the youngest frames.
    #[must_use]
    pub const fn with_skip(mut self, frames: usize) -> Self {
        self.skip = frames;
        self
    }

    /// Gives the thread's resume points, in any order.
    #[must_use]
    pub const fn with_resume_points(mut self, points: &'a [ResumePoint]) -> Self {
        self.resume_points = points;
        self
    }

    /// Limits how many instructions code analysis may follow in the whole walk. Its other work, such
    /// as a search for a prologue, is charged as the instructions that take about as long.
    ///
    /// With 0 no code is analysed. The default is `u32::MAX`, which means no limit.
    ///
    /// The walk ends with [`Cause::OverBudget`] at the frame for which the budget runs out. The next
    /// walk of that stack spends nothing on the frames before it whose rules could be cached.
    #[must_use]
    pub const fn with_analysis_budget(mut self, instructions: u32) -> Self {
        self.analysis_budget = instructions;
        self
    }

    /// Accepts a caller at any address but 0, without checking that it is code or follows a call.
    ///
    /// This is for users who have no code map, and pass an empty
    /// [`CodeSlices`](crate::CodeSlices). Any word on the stack can then pass for a caller. SP must
    /// still rise and stay in the stack, so every walk ends.
    ///
    /// Such walks can share a workspace with others, but they do not share cached rules.
    #[must_use]
    pub const fn without_code_checks(mut self) -> Self {
        self.trusts_addresses = true;
        self
    }

    /// Tells `observer` how each step is made. Such a walk does not use the cache.
    #[must_use]
    pub const fn with_observer(mut self, observer: &'a dyn Fn(Note<'_>)) -> Self {
        self.observer = Some(observer);
        self
    }
}

impl Default for WalkOptions<'_> {
    fn default() -> Self {
        Self::new()
    }
}

impl fmt::Debug for WalkOptions<'_> {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_struct("WalkOptions")
            .field("address_mask", &self.address_mask)
            .field("skip", &self.skip)
            .field("analysis_budget", &self.analysis_budget)
            .field("trusts_addresses", &self.trusts_addresses)
            .field("resume_points", &self.resume_points)
            .finish_non_exhaustive()
    }
}
