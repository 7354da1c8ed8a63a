//! The little that a walk carries from one frame to the next.

use crate::cache::frame_word::FrameWord;
use crate::model::memory::ASSUMED_STACK_BYTES;
use crate::{Arch, Frame, FrameKind, Memory, Method, Registers};

/// No walk yields more frames than this.
pub(crate) const MAX_FRAMES: u32 = 1 << 20;

/// Stands for a frame pointer that is not known. No frame can be found from it.
pub(crate) const UNKNOWN: u64 = u64::MAX;

pub(crate) const fn known(value: u64) -> Option<u64> {
    if value == UNKNOWN { None } else { Some(value) }
}

/// A frame's place in a walk.
#[derive(Clone, Copy, Debug)]
pub(crate) struct Cursor {
    pub(crate) pc: u64,
    pub(crate) sp: u64,
    pub(crate) fp: u64,
    pub(crate) thumb_fp: u64,
    /// The top of the stack that `sp` is in.
    pub(crate) top: u64,
    /// The SP of the last resume point that was met on this stack.
    pub(crate) met_resume_point: u64,
    pub(crate) depth: u32,
    pub(crate) kind: FrameKind,
    pub(crate) method: Method,
    pub(crate) thumb: Option<bool>,
    pub(crate) is_sp_exact: bool,
    pub(crate) is_guessed: bool,
    /// Whether `pc` has passed the test for a preceding call.
    pub(crate) follows_call: bool,
    /// How many steps in a row have left SP where it was.
    pub(crate) stalls: u8,
    /// How many signal frames and other changes of stack the walk has crossed.
    pub(crate) switches: u8,
}

impl Cursor {
    #[inline]
    pub(crate) fn start<A: Arch>(registers: &Registers<A>, memory: &impl Memory) -> Self {
        Self {
            pc: registers.pc(),
            sp: registers.sp(),
            fp: registers.get(A::FP).unwrap_or(UNKNOWN),
            thumb_fp: A::THUMB_FP.and_then(|r7| registers.get(r7)).unwrap_or(UNKNOWN),
            top: stack_top(memory, registers.sp()),
            met_resume_point: 0,
            depth: 0,
            kind: registers.kind(),
            method: Method::Registers,
            thumb: registers.thumb(),
            is_sp_exact: true,
            is_guessed: false,
            follows_call: false,
            stalls: 0,
            switches: 0,
        }
    }

    /// Sets the address and Thumb state from a return address without its signature.
    #[inline]
    pub(crate) fn return_to<A: Arch>(&mut self, address: u64) {
        self.thumb = A::HAS_THUMB.then_some(address & 1 == 1);
        self.pc = address & !u64::from(A::HAS_THUMB);
        self.kind = FrameKind::Return;
    }

    /// Moves to a frame that simple rules have found, `steps` further on.
    #[inline(always)]
    pub(crate) fn advance_to<A: Arch>(
        &mut self,
        frame: &Frame,
        steps: u32,
        fp: u64,
        thumb_fp: u64,
    ) {
        self.return_to::<A>(frame.address | u64::from(A::HAS_THUMB && frame.is_thumb()));
        (self.sp, self.fp, self.thumb_fp) = (frame.sp, fp, thumb_fp);
        (self.is_sp_exact, self.is_guessed) = (frame.word.is_sp_exact(), frame.is_guessed());
        (self.method, self.follows_call) = (frame.method(), frame.method().needs_call());
        self.depth += steps;
    }

    #[inline]
    pub(crate) fn frame(&self) -> Frame {
        let word = FrameWord::new(self.kind, self.method)
            .with_exact_sp(self.is_sp_exact)
            .with_guess(self.is_guessed)
            .with_thumb(self.thumb == Some(true));
        Frame { address: self.pc, sp: self.sp, word }
    }

    /// Writes the registers that the cursor carries, and leaves the others as they are.
    #[inline]
    pub(crate) fn store<A: Arch>(&self, registers: &mut Registers<A>) {
        registers.place(self.pc, self.kind, self.thumb);
        registers.assign(A::SP, self.is_sp_exact.then_some(self.sp));
        registers.assign(A::FP, known(self.fp));
        if let Some(r7) = A::THUMB_FP {
            registers.assign(r7, known(self.thumb_fp));
        }
    }
}

#[inline]
pub(crate) fn stack_top(memory: &(impl Memory + ?Sized), sp: u64) -> u64 {
    memory.stack_at(sp).map_or(sp.saturating_add(ASSUMED_STACK_BYTES), |stack| stack.end)
}
