//! Answers that depend on the address alone.

use crate::{Method, Register};

/// Where a value of the caller's is while its callee runs.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
#[non_exhaustive]
pub enum Location {
    /// `value = *(caller's SP + offset)`
    Saved(i32),
    /// `value = register`
    Register(Register),
    /// The value is still in its own register. For a return address, that is the link register.
    Unchanged,
    /// The value is lost.
    Unknown,
}

/// How to find the caller from one address, whatever the sample. The walk caches rules.
///
/// ```text
/// caller's SP = base + offset        |  caller's frame  |
///                                    +------------------+ <- caller's SP
/// return address = Saved(-8)         |  return address  |
/// frame pointer  = Saved(-16)        |  caller's FP     | <- FP; here base = FP, offset = 16
///                                    |  locals          |
///                                    +------------------+ <- SP
/// ```
///
/// ```
/// use unwind_core::{Arch, Location, Method, Rule, X86_64};
///
/// let rule = Rule::new(Method::Custom, X86_64::FP, 16, Location::Saved(-8))
///     .with_frame_pointer(Location::Saved(-16));
/// assert_eq!(rule.display::<X86_64>().to_string(), "sp = rbp+16, ra = [sp-8], rbp = [sp-16]");
/// ```
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub struct Rule {
    method: Method,
    base: Register,
    offset: i32,
    is_sp_exact: bool,
    is_guessed: bool,
    return_address: Location,
    frame_pointer: Location,
    thumb_frame_pointer: Location,
}

impl Rule {
    /// `caller's SP = base + offset`, with the frame pointers unchanged.
    ///
    /// If `method` is frame pointers or code analysis, the walk accepts the caller only where a
    /// call precedes it.
    #[inline]
    pub const fn new(
        method: Method,
        base: Register,
        offset: i32,
        return_address: Location,
    ) -> Self {
        Self {
            method,
            base,
            offset,
            is_sp_exact: true,
            is_guessed: false,
            return_address,
            frame_pointer: Location::Unchanged,
            thumb_frame_pointer: Location::Unchanged,
        }
    }

    /// This rule, with the place of the caller's [`Arch::FP`](crate::Arch::FP).
    #[inline]
    #[must_use]
    pub const fn with_frame_pointer(mut self, location: Location) -> Self {
        self.frame_pointer = location;
        self
    }

    /// This rule, with the place of the caller's [`Arch::THUMB_FP`](crate::Arch::THUMB_FP). A slot
    /// more than 32 KiB from the caller's SP counts as unknown.
    #[inline]
    #[must_use]
    pub const fn with_thumb_frame_pointer(mut self, location: Location) -> Self {
        self.thumb_frame_pointer = match location {
            Location::Saved(..-0x8000 | 0x8000..) => Location::Unknown,
            _ => location,
        };
        self
    }

    /// This rule, where `base + offset` is only a lower bound on the caller's SP.
    #[inline]
    #[must_use]
    pub const fn with_inexact_sp(mut self) -> Self {
        self.is_sp_exact = false;
        self
    }

    /// This rule, as a [guess](crate::Frame::is_guessed).
    #[inline]
    #[must_use]
    pub const fn guessed(mut self) -> Self {
        self.is_guessed = true;
        self
    }

    /// Whether it rests on a heuristic.
    #[inline]
    pub const fn is_guessed(&self) -> bool {
        self.is_guessed
    }

    /// How the rule was found.
    #[inline]
    pub const fn method(&self) -> Method {
        self.method
    }

    /// The register and offset whose sum is the caller's SP.
    #[inline]
    pub const fn caller_sp(&self) -> (Register, i32) {
        (self.base, self.offset)
    }

    /// Whether that sum is the caller's SP, and not just a lower bound.
    #[inline]
    pub const fn is_sp_exact(&self) -> bool {
        self.is_sp_exact
    }

    /// Where the return address is.
    #[inline]
    pub const fn return_address(&self) -> Location {
        self.return_address
    }

    /// Where the caller's [`Arch::FP`](crate::Arch::FP) is.
    #[inline]
    pub const fn frame_pointer(&self) -> Location {
        self.frame_pointer
    }

    /// Where the caller's [`Arch::THUMB_FP`](crate::Arch::THUMB_FP) is.
    #[inline]
    pub const fn thumb_frame_pointer(&self) -> Location {
        self.thumb_frame_pointer
    }
}
