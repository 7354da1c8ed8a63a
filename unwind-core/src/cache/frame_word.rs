//! A frame's small facts, packed so that the warm loop copies them from a rule in one move.

use crate::{Cause, FrameKind, Method};

/// The method, and flags.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub(crate) struct Traits(u8);

const _: () = assert!(Method::Custom as u8 <= Traits::METHOD, "the last method must fit");

impl Traits {
    const METHOD: u8 = 7;
    const AFTER_GAP: u8 = 1 << 3;
    pub(crate) const SP_AT_LEAST: u8 = 1 << 4;
    pub(crate) const SP_UNKNOWN: u8 = 1 << 5;
    pub(crate) const RETURN: u8 = 1 << 6;
    pub(crate) const THUMB: u8 = 1 << 7;

    #[inline(always)]
    pub(crate) const fn new(kind: FrameKind, method: Method) -> Self {
        Self(method as u8).with(Self::RETURN, matches!(kind, FrameKind::Return))
    }

    #[inline(always)]
    pub(crate) const fn bits(self) -> u8 {
        self.0
    }

    #[inline(always)]
    pub(crate) const fn with(self, flag: u8, set: bool) -> Self {
        Self(if set { self.0 | flag } else { self.0 })
    }

    #[inline(always)]
    pub(crate) const fn has(self, flag: u8) -> bool {
        self.0 & flag != 0
    }

    #[inline(always)]
    pub(crate) const fn method(self) -> Method {
        match self.0 & Self::METHOD {
            0 => Method::Registers,
            1 => Method::Dwarf,
            2 => Method::Ehabi,
            3 => Method::FramePointer,
            4 => Method::CodeAnalysis,
            5 => Method::SignalFrame,
            6 => Method::ResumePoint,
            _ => Method::Custom,
        }
    }
}

/// | Bits | Hold |
/// |---|---|
/// | 0 to 7 | The [`Traits`] |
/// | 8 to 15 | The cause, after a gap; otherwise anything |
/// | 16 to 31 | Anything |
/// | 32 to 63 | For the warm loop alone: where the callee saved the frame pointer, from SP, or 0 |
#[derive(Clone, Copy)]
pub(crate) struct Facts(pub(crate) u64);

impl Facts {
    #[inline(always)]
    pub(crate) const fn new(traits: Traits) -> Self {
        Self(traits.0 as u64)
    }

    #[inline(always)]
    pub(crate) const fn traits(self) -> Traits {
        Traits(self.0 as u8)
    }

    #[inline(always)]
    pub(crate) const fn with_thumb(self, is_thumb: bool) -> Self {
        Self(if is_thumb { self.0 | Traits::THUMB as u64 } else { self.0 })
    }

    #[inline(always)]
    pub(crate) const fn frame_pointer_offset(self) -> i32 {
        (self.0 >> 32) as i32
    }

    pub(crate) const fn after_gap(self, cause: Cause) -> Self {
        Self(self.traits().with(Traits::AFTER_GAP, true).0 as u64 | (cause as u64) << 8)
    }

    #[inline]
    pub(crate) const fn gap(self) -> Option<Cause> {
        let number = (self.0 >> 8) as u8 as usize;
        if self.traits().has(Traits::AFTER_GAP) && number < Cause::ALL.len() {
            Some(Cause::ALL[number])
        } else {
            None
        }
    }

    /// The bits that tell frames apart.
    #[inline]
    pub(crate) const fn identity(self) -> u64 {
        self.0 & if self.traits().has(Traits::AFTER_GAP) { 0xffff } else { 0xff }
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn every_cause_comes_back() {
        let facts =
            Facts(u64::MAX << 8 | u64::from(Traits::new(FrameKind::Return, Method::Custom).0));
        assert_eq!((facts.gap(), facts.identity()), (None, Facts::new(facts.traits()).identity()));
        for cause in Cause::ALL {
            assert_eq!(facts.after_gap(cause).gap(), Some(cause));
            assert_eq!(facts.after_gap(cause).traits().method(), Method::Custom);
        }
    }
}
