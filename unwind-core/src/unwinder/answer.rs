//! What an unwinder says about one frame.

use crate::{Cause, FrameKind, Method, Rule, StackPointer};

/// What an [`Unwinder`](crate::Unwinder) says about one frame.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
#[non_exhaustive]
pub enum Answer {
    /// The caller is found by this rule. It is cached if no register or memory was read to give it.
    Rule(Rule),
    /// The caller of this sample's frame, where no rule can express the way to it.
    Caller(Caller),
    /// There is evidence that the frame has no caller. It is cached as a rule is.
    Root,
    /// The unwinder knows nothing about the address.
    NotMine,
    /// The unwinder should know, and could not find out.
    Failed(Cause),
}

impl Answer {
    /// This answer, with its rule or caller marked as a [guess](crate::Frame::is_guessed).
    #[inline]
    #[must_use]
    pub const fn guessed(self) -> Self {
        match self {
            Self::Rule(rule) => Self::Rule(rule.guessed()),
            Self::Caller(caller) => Self::Caller(caller.guessed()),
            other => other,
        }
    }

    /// Whether it is a rule or a caller that is marked as a guess.
    #[inline]
    pub const fn is_guessed(&self) -> bool {
        match self {
            Self::Rule(rule) => rule.is_guessed(),
            Self::Caller(caller) => caller.is_guessed,
            _ => false,
        }
    }
}

impl From<Result<Answer, Cause>> for Answer {
    #[inline]
    fn from(result: Result<Answer, Cause>) -> Self {
        result.unwrap_or_else(Answer::Failed)
    }
}

/// A caller that an unwinder worked out from one sample's registers and stack.
///
/// Its other registers, frame pointers included, are those given to
/// [`Step::restore`](crate::Step::restore) and [`Step::keep`](crate::Step::keep).
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Caller {
    pub(crate) address: u64,
    pub(crate) sp: u64,
    pub(crate) is_sp_exact: bool,
    pub(crate) is_guessed: bool,
    pub(crate) kind: FrameKind,
    pub(crate) method: Method,
    pub(crate) thumb: Option<bool>,
    pub(crate) switches_stack: bool,
}

impl Caller {
    /// A caller that waits at `return_address`, which may have a Thumb bit or a signature.
    #[inline]
    pub const fn new(method: Method, return_address: u64, sp: u64) -> Self {
        Self {
            address: return_address,
            sp,
            is_sp_exact: true,
            is_guessed: false,
            kind: FrameKind::Return,
            method,
            thumb: None,
            switches_stack: false,
        }
    }

    /// The frame that a signal interrupted before the instruction at `pc`. It may be on another
    /// stack. Restore all its registers, whatever [`Step::wants_registers`] says.
    ///
    /// [`Step::wants_registers`]: crate::Step::wants_registers
    #[inline]
    pub const fn interrupted(pc: u64, sp: u64) -> Self {
        let mut caller = Self::new(Method::SignalFrame, pc, sp).on_another_stack();
        caller.kind = FrameKind::Instruction;
        caller
    }

    /// The frame that a jump is about to enter at `pc`, as at an exception's landing pad. In all but
    /// its method, it is like one that was [`interrupted`](Self::interrupted).
    #[inline]
    pub const fn resumed(method: Method, pc: u64, sp: u64) -> Self {
        Self { method, ..Self::interrupted(pc, sp) }
    }

    /// This caller, with its Thumb state stated instead of taken from the address.
    #[inline]
    #[must_use]
    pub const fn with_thumb(mut self, thumb: bool) -> Self {
        self.thumb = Some(thumb);
        self
    }

    /// This caller, whose SP is only a lower bound.
    #[inline]
    #[must_use]
    pub const fn with_inexact_sp(mut self) -> Self {
        self.is_sp_exact = false;
        self
    }

    /// This caller, as a [guess](crate::Frame::is_guessed).
    #[inline]
    #[must_use]
    pub const fn guessed(mut self) -> Self {
        self.is_guessed = true;
        self
    }

    /// This caller, whose SP need not be above the frame's, nor in the same stack.
    #[inline]
    #[must_use]
    pub const fn on_another_stack(mut self) -> Self {
        self.switches_stack = true;
        self
    }

    /// The address as it was given.
    #[inline]
    pub const fn address(&self) -> u64 {
        self.address
    }

    /// The caller's stack pointer.
    #[inline]
    pub const fn sp(&self) -> StackPointer {
        if self.is_sp_exact { StackPointer::Exact(self.sp) } else { StackPointer::AtLeast(self.sp) }
    }
}
