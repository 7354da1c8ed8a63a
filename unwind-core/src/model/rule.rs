//! Answers that depend on the address alone.

use core::fmt;

use crate::cache::frame_word::{Facts, Traits};
use crate::{Arch, FrameKind, Method, Register};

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
#[derive(Clone, Copy, PartialEq, Eq, Hash)]
pub struct Rule {
    /// The [`Facts`] of the frame that the rule finds. The plan and two places fill the spare bytes.
    head: [u8; 8],
    pub(crate) sp_offset: i32,
    // Each of the other offsets is 0 unless its place is `SAVED`.
    pub(crate) ra_offset: i32,
    pub(crate) thumb_fp_offset: i16,
    fp_place: u8,
    thumb_fp_place: u8,
}

// A place is one of these, or else a register's number.
const SAVED: u8 = 253;
const UNCHANGED: u8 = 254;
const UNKNOWN: u8 = 255;

const fn pack(location: Location) -> (u8, i32) {
    match location {
        Location::Saved(offset) => (SAVED, offset),
        Location::Register(register) if register.number() < SAVED as u16 => {
            (register.number() as u8, 0)
        }
        Location::Unchanged => (UNCHANGED, 0),
        _ => (UNKNOWN, 0),
    }
}

const fn unpack(place: u8, offset: i32) -> Location {
    match place {
        SAVED => Location::Saved(offset),
        UNCHANGED => Location::Unchanged,
        UNKNOWN => Location::Unknown,
        number => Location::Register(Register::new(number as u16)),
    }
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
        let (ra_place, ra_offset) = pack(return_address);
        let (traits, base) =
            (Traits::new(FrameKind::Return, method), pack(Location::Register(base)).0);
        Self {
            head: [traits.bits(), 0, base, ra_place, 0, 0, 0, 0],
            sp_offset: offset,
            ra_offset,
            thumb_fp_offset: 0,
            fp_place: UNCHANGED,
            thumb_fp_place: UNCHANGED,
        }
    }

    /// This rule, with the place of the caller's [`Arch::FP`].
    #[inline]
    #[must_use]
    pub const fn with_frame_pointer(mut self, location: Location) -> Self {
        let (place, offset) = pack(location);
        self.head = (self.facts().0 as u32 as u64 | (offset as u64) << 32).to_le_bytes();
        self.fp_place = place;
        self
    }

    /// This rule, with the place of the caller's [`Arch::THUMB_FP`]. A slot more than 32 KiB from
    /// the caller's SP counts as unknown.
    #[inline]
    #[must_use]
    pub const fn with_thumb_frame_pointer(mut self, location: Location) -> Self {
        let (place, offset) = pack(location);
        self.thumb_fp_offset = offset as i16;
        self.thumb_fp_place = if self.thumb_fp_offset as i32 == offset { place } else { UNKNOWN };
        self
    }

    /// This rule, where `base + offset` is only a lower bound on the caller's SP.
    #[inline]
    #[must_use]
    pub const fn with_inexact_sp(mut self) -> Self {
        self.head[0] |= Traits::SP_AT_LEAST;
        self
    }

    /// How the rule was found.
    #[inline]
    pub const fn method(&self) -> Method {
        self.facts().traits().method()
    }

    /// The register and offset whose sum is the caller's SP.
    #[inline]
    pub const fn caller_sp(&self) -> (Register, i32) {
        (Register::new(self.head[2] as u16), self.sp_offset)
    }

    /// Whether that sum is the caller's SP, and not just a lower bound.
    #[inline]
    pub const fn is_sp_exact(&self) -> bool {
        !self.facts().traits().has(Traits::SP_AT_LEAST)
    }

    /// Where the return address is.
    #[inline]
    pub const fn return_address(&self) -> Location {
        unpack(self.head[3], self.ra_offset)
    }

    /// Where the caller's [`Arch::FP`] is.
    #[inline]
    pub const fn frame_pointer(&self) -> Location {
        unpack(self.fp_place, self.fp_offset())
    }

    /// Where the caller's [`Arch::THUMB_FP`] is.
    #[inline]
    pub const fn thumb_frame_pointer(&self) -> Location {
        unpack(self.thumb_fp_place, self.thumb_fp_offset as i32)
    }

    #[inline(always)]
    pub(crate) const fn facts(&self) -> Facts {
        Facts(u64::from_le_bytes(self.head))
    }

    #[inline(always)]
    pub(crate) const fn fp_offset(&self) -> i32 {
        self.facts().frame_pointer_offset()
    }

    /// Whether the cache's [`plan`](crate::cache::plan) for the rule has any of these bits.
    #[inline(always)]
    pub(crate) const fn has(&self, bits: u8) -> bool {
        self.facts().0 & (bits as u64) << 8 != 0
    }

    /// Only rules in the cache have a plan.
    #[inline(always)]
    pub(crate) const fn add_to_plan(&mut self, bits: u8) {
        self.head = (self.facts().0 | (bits as u64) << 8).to_le_bytes();
    }

    /// The rule as equations, for people. Within brackets, `sp` is the caller's.
    pub fn display<A: Arch>(&self) -> impl fmt::Display + use<A> {
        Equations(*self, A::default())
    }
}

impl fmt::Debug for Rule {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_struct("Rule")
            .field("method", &self.method())
            .field("caller_sp", &self.caller_sp())
            .field("is_sp_exact", &self.is_sp_exact())
            .field("return_address", &self.return_address())
            .field("frame_pointer", &self.frame_pointer())
            .field("thumb_frame_pointer", &self.thumb_frame_pointer())
            .finish()
    }
}

struct Equations<A>(Rule, A);

impl<A: Arch> fmt::Display for Equations<A> {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let rule = &self.0;
        let name = |register| A::ID.register_name(register).unwrap_or("?");
        let (base, offset) = rule.caller_sp();
        let relation = if rule.is_sp_exact() { "=" } else { ">=" };
        write!(f, "sp {relation} {}{offset:+}", name(base))?;
        let return_address = match (rule.return_address(), A::LR) {
            (Location::Unchanged, Some(lr)) => Location::Register(lr),
            (location, _) => location,
        };
        let values = [
            (Some("ra"), return_address),
            (Some(name(A::FP)), rule.frame_pointer()),
            (A::THUMB_FP.map(name), rule.thumb_frame_pointer()),
        ];
        for (label, location) in values {
            match (label, location) {
                (None, _) | (_, Location::Unchanged) => {}
                (Some(label), Location::Saved(offset)) => write!(f, ", {label} = [sp{offset:+}]")?,
                (Some(label), Location::Register(from)) => write!(f, ", {label} = {}", name(from))?,
                (Some(label), Location::Unknown) => write!(f, ", {label} unknown")?,
            }
        }
        Ok(())
    }
}
