//! The extent of one stack, as plain data.

use std::ops::Range;

/// The extent of one stack, which grows down from [`top`](Self::top).
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub struct StackBounds {
    bottom: usize,
    readable_from: usize,
    top: usize,
}

impl StackBounds {
    /// One past the highest address. A C library may keep the thread's own data just below it.
    pub const fn top(self) -> usize {
        self.top
    }

    /// The lowest address that the stack may grow to. A main thread without a limit is reported as
    /// 1 GiB deep (64 MiB on 32-bit targets), or as deep as it already is.
    pub const fn bottom(self) -> usize {
        self.bottom
    }

    /// Whether `address` lies between the bottom and the top. It need not be mapped.
    pub const fn contains(self, address: usize) -> bool {
        self.bottom <= address && address < self.top
    }

    /// The part that was certainly mapped and readable when these bounds were taken, and that stays
    /// so while the thread lives. A stack that grows on demand is also readable from its thread's
    /// true stack pointer upwards.
    pub const fn readable(self) -> Range<usize> {
        self.readable_from..self.top
    }

    pub(crate) fn new(bottom: usize, readable_from: usize, top: usize) -> Self {
        let bottom = bottom.min(top);
        Self { bottom, readable_from: readable_from.clamp(bottom, top), top }
    }
}
