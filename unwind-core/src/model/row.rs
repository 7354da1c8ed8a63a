//! A stretch of code, with the one way to the caller that holds at all its instructions.

use core::ops::Range;

use crate::{Method, Rule};

/// What to do at the instructions of a [`Row`].
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
#[non_exhaustive]
pub enum RowKind {
    /// Follow this rule.
    Rule(Rule),
    /// Stop, since the frame has no caller.
    Root,
    /// No rule can say it. The caller's SP is read from memory, say, or comes from a signal frame.
    Expression,
}

/// One line of an unwind table. For a frame, look up its
/// [lookup address](crate::Frame::lookup_address).
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub struct Row {
    start: u64,
    end: u64,
    kind: RowKind,
    method: Method,
}

impl Row {
    /// A row for these addresses. A rule's own method goes before `method`.
    #[inline]
    pub const fn new(range: Range<u64>, kind: RowKind, method: Method) -> Self {
        let method = if let RowKind::Rule(rule) = kind { rule.method() } else { method };
        Self { start: range.start, end: range.end, kind, method }
    }

    /// Its addresses, with no Thumb bit.
    #[inline]
    pub const fn range(&self) -> Range<u64> {
        self.start..self.end
    }

    /// What to do there.
    #[inline]
    pub const fn kind(&self) -> RowKind {
        self.kind
    }

    /// How that was found.
    #[inline]
    pub const fn method(&self) -> Method {
        self.method
    }

    /// Whether it has a rule that is a [guess](crate::Frame::is_guessed).
    #[inline]
    pub const fn is_guessed(&self) -> bool {
        matches!(self.kind, RowKind::Rule(rule) if rule.is_guessed())
    }

    /// One row for both, if `next` starts where this one ends and says the same.
    #[inline]
    #[must_use]
    pub fn merged_with(&self, next: &Self) -> Option<Self> {
        let is_same = (self.end, self.kind, self.method) == (next.start, next.kind, next.method);
        is_same.then_some(Self { end: next.end, ..*self })
    }
}
