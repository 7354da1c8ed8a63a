//! All that a frame holds beside its address and SP, packed into one word.
//!
//! A cached rule holds the word of the frame that it finds, so the fast loops copy it in one move.
//! The rule keeps data of its own in the bits that a frame does not use, and a frame ignores those.
//!
//! | Bits | Hold |
//! |---|---|
//! | 0 to 4 | The method |
//! | 5 | Whether SP is only a lower bound |
//! | 6 | Whether the frame is a guess |
//! | 7 | Whether the code is Thumb code |
//! | 8 to 15 | Data of the rule |
//! | 16 | Whether the address is an interrupted instruction |
//! | 17 | Whether SP is unknown |
//! | 18 to 23 | After a gap, one more than the number of its cause; otherwise 0 |
//! | 24 to 63 | Data of the rule |
//!
//! Whatever a rule can say of a frame is in the low byte, because that is all that the table of
//! [frame records](super::records) has room for.

use crate::{Cause, FrameKind, Method};

const METHOD: u64 = 0x1f;
const SP_AT_LEAST: u64 = 1 << 5;
const GUESSED: u64 = 1 << 6;
const THUMB: u64 = 1 << 7;
const INSTRUCTION: u64 = 1 << 16;
const SP_UNKNOWN: u64 = 1 << 17;
const GAP_SHIFT: u32 = 18;
const GAP: u64 = 0x3f << GAP_SHIFT;
/// The bits that describe the frame.
const FRAME: u64 = 0x00ff_00ff;

const _: () = assert!(Method::ALL.len() as u64 <= METHOD + 1, "every method must fit");
const _: () = assert!(Cause::ALL.len() as u64 <= GAP >> GAP_SHIFT, "every cause must fit");

#[derive(Clone, Copy, Debug)]
pub(crate) struct FrameWord(pub(super) u64);

impl FrameWord {
    /// The word of a frame with an exact SP.
    #[inline(always)]
    pub(crate) const fn new(kind: FrameKind, method: Method) -> Self {
        Self(method as u64).with(INSTRUCTION, matches!(kind, FrameKind::Instruction))
    }

    #[inline(always)]
    const fn with(self, flag: u64, is_set: bool) -> Self {
        Self(if is_set { self.0 | flag } else { self.0 })
    }

    #[inline(always)]
    pub(crate) const fn with_exact_sp(self, is_exact: bool) -> Self {
        self.with(SP_AT_LEAST, !is_exact)
    }

    #[inline(always)]
    pub(crate) const fn without_sp(self) -> Self {
        self.with(SP_UNKNOWN, true)
    }

    #[inline(always)]
    pub(crate) const fn with_guess(self, is_guessed: bool) -> Self {
        self.with(GUESSED, is_guessed)
    }

    #[inline(always)]
    pub(crate) const fn with_thumb(self, is_thumb: bool) -> Self {
        self.with(THUMB, is_thumb)
    }

    pub(crate) const fn after_gap(self, cause: Cause) -> Self {
        Self(self.0 & !GAP | (cause as u64 + 1) << GAP_SHIFT)
    }

    #[inline(always)]
    pub(crate) const fn method(self) -> Method {
        let number = (self.0 & METHOD) as usize;
        if number < Method::ALL.len() { Method::ALL[number] } else { Method::Custom }
    }

    #[inline(always)]
    pub(crate) const fn kind(self) -> FrameKind {
        if self.0 & INSTRUCTION == 0 { FrameKind::Return } else { FrameKind::Instruction }
    }

    #[inline(always)]
    pub(crate) const fn has_sp(self) -> bool {
        self.0 & SP_UNKNOWN == 0
    }

    #[inline(always)]
    pub(crate) const fn is_sp_exact(self) -> bool {
        self.0 & SP_AT_LEAST == 0
    }

    #[inline(always)]
    pub(crate) const fn is_guessed(self) -> bool {
        self.0 & GUESSED != 0
    }

    #[inline(always)]
    pub(crate) const fn is_thumb(self) -> bool {
        self.0 & THUMB != 0
    }

    #[inline]
    pub(crate) const fn gap(self) -> Option<Cause> {
        let number = (((self.0 & GAP) >> GAP_SHIFT) as usize).wrapping_sub(1);
        if number < Cause::ALL.len() { Some(Cause::ALL[number]) } else { None }
    }

    /// The bits that tell frames apart.
    #[inline(always)]
    pub(crate) const fn identity(self) -> u64 {
        self.0 & FRAME & !GUESSED
    }
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::{Frame, StackPointer};

    #[test]
    fn every_frame_comes_back_whatever_the_rule_keeps_in_the_word() {
        let sps = [StackPointer::Exact(8), StackPointer::AtLeast(8), StackPointer::Unknown];
        let gaps = || Cause::ALL.iter().copied().map(Some).chain([None]);
        for &method in Method::ALL {
            for kind in [FrameKind::Instruction, FrameKind::Return] {
                for (sp, gap) in sps.into_iter().flat_map(|sp| gaps().map(move |gap| (sp, gap))) {
                    for is_thumb in [false, true] {
                        let mut plain = Frame::new(1, sp, kind, method);
                        plain.word = plain.word.with_thumb(is_thumb);
                        plain = gap.map_or(plain, |cause| plain.after_gap(cause));
                        let frame = Frame { word: FrameWord(plain.word.0 | !FRAME), ..plain };
                        assert_eq!(frame, plain);
                        assert_eq!(
                            (frame.method(), frame.kind(), frame.sp(), frame.gap()),
                            (method, kind, sp, gap)
                        );
                        assert_eq!(frame.is_thumb(), is_thumb);
                        assert!(!frame.is_guessed() && frame.guessed().is_guessed());
                        assert_eq!(frame.guessed(), plain);
                    }
                }
            }
        }
    }

    #[test]
    fn the_highest_method_number_disturbs_no_flag() {
        let word = FrameWord(METHOD);
        assert!(word.is_sp_exact() && word.has_sp() && !word.is_thumb() && word.gap().is_none());
        assert!(!word.is_guessed());
    }
}
