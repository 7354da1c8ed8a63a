//! What stays the same throughout a walk, and the questions that it can answer about a frame.

use core::cell::Cell;

use crate::cache::records::Records;
use crate::cache::table::Cache;
use crate::unwinder::cursor::Cursor;
use crate::{Arch, Code, CodeKind, CodeMap, FrameKind, Note, ResumePoint, WalkOptions};

pub(crate) struct Context<'a> {
    pub(crate) code: &'a dyn CodeMap,
    pub(crate) cache: Cache<'a>,
    pub(crate) records: Option<Records<'a>>,
    pub(crate) options: WalkOptions<'a>,
    /// How many instructions code analysis has followed so far.
    pub(crate) spent: Cell<u32>,
}

impl<'a> Context<'a> {
    #[inline]
    pub(crate) fn set_options(&mut self, options: WalkOptions<'a>) {
        let address_mask = options.address_mask.or(self.options.address_mask);
        self.options = WalkOptions { address_mask, ..options };
        self.cache = self.cache.with_checks(!options.trusts_addresses);
        // A word of that table vouches for its address, and has no room to say that it does not.
        self.records = self.records.filter(|_| !options.trusts_addresses);
    }

    #[inline]
    pub(crate) fn is_over_budget(&self) -> bool {
        self.spent.get() > self.options.analysis_budget
    }

    #[inline]
    pub(crate) fn tell(&self, note: Note<'_>) {
        if let Some(observer) = self.options.observer {
            observer(note);
        }
    }

    /// A return address without its signature.
    #[inline(always)]
    pub(crate) fn strip<A: Arch>(&self, return_address: u64) -> u64 {
        let mask = self.options.address_mask.filter(|_| A::SIGNS_RETURN_ADDRESSES);
        return_address & mask.unwrap_or(A::ADDRESS_MASK)
    }

    /// The code at an address. A walk that checks no addresses takes any but 0 for code.
    #[inline]
    pub(crate) fn code_at(&self, address: u64) -> Option<Code<'a>> {
        self.code.code_at(address).or_else(|| self.assumed_code(address))
    }

    #[inline]
    fn assumed_code(&self, address: u64) -> Option<Code<'a>> {
        (self.options.trusts_addresses && address != 0)
            .then(|| Code::anonymous(address..address.saturating_add(1)))
    }

    /// The code that a frame's address lies in. A trampoline may be the first thing in its page,
    /// so the address itself is tried after the byte before it.
    #[inline]
    pub(crate) fn code_of(&self, frame: &Cursor) -> Option<Code<'a>> {
        if frame.pc == 0 {
            return None;
        }
        let code = self.code.code_at(frame.kind.lookup_address(frame.pc));
        code.or_else(|| self.code_at(frame.pc))
    }

    /// Whether the frame may have a cache entry, which vouches that its address is code. The walk
    /// has checked that of every frame but the first and the interrupted ones.
    #[inline]
    pub(crate) fn is_code(&self, frame: &Cursor) -> bool {
        (frame.depth > 0 && frame.kind == FrameKind::Return) || self.code_of(frame).is_some()
    }

    #[inline]
    pub(crate) fn is_in_module(&self, frame: &Cursor) -> bool {
        self.code_of(frame).is_some_and(|code| code.kind() == CodeKind::Module)
    }

    /// The function that a frame has called, if its call is direct.
    #[inline]
    pub(crate) fn direct_callee<A: Arch>(&self, frame: &Cursor) -> Option<u64> {
        self.code_of(frame)?.direct_callee::<A>(frame.pc, frame.thumb == Some(true))
    }

    /// The youngest resume point on this stack that is older than the frame.
    #[inline]
    pub(crate) fn next_resume_point<A: Arch>(&self, frame: &Cursor) -> Option<&'a ResumePoint> {
        let points = self.options.resume_points.iter();
        points
            .filter(|point| {
                frame.met_resume_point < point.sp && (frame.sp..=frame.top).contains(&point.sp)
            })
            .filter(|point| frame.sp < point.sp || self.is_frameless_callee::<A>(frame, point))
            .min_by_key(|point| point.sp)
    }

    /// Where a call pushes nothing, generated code has its caller's SP until it makes a frame.
    /// Only its address then tells it from the point's own frame.
    #[cold]
    fn is_frameless_callee<A: Arch>(&self, frame: &Cursor, point: &ResumePoint) -> bool {
        let mut caller = *frame;
        caller.return_to::<A>(self.strip::<A>(point.return_address));
        !self.is_in_module(frame) && self.is_in_module(&caller)
    }
}
