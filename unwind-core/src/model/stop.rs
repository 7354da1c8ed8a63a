//! Why a walk ended.

use core::fmt;

use crate::model::named_enum::named_enum;

named_enum! {
    /// Why a step failed, a stack is short, or a gap is there.
    #[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Hash)]
    #[non_exhaustive]
    pub enum Cause {
        /// The stack goes on, but the copy of it does not.
        StackCopyEnded => "stack_copy_ended",
        /// No unwinder knows the frame's address.
        NoUnwindInfo => "no_unwind_info",
        /// The tables for the frame's address are corrupt, or past a limit.
        BadTables => "bad_tables",
        /// The caller that was found is not in code, follows no call, or lies outside the stack.
        ImplausibleCaller => "implausible_caller",
        /// The steps stay in one place, or go round in a circle.
        NoProgress => "no_progress",
        /// There are more frames than the buffer, or the limit on frames, allows.
        BufferFull => "buffer_full",
        /// The step needs a register whose value is not known.
        UnknownRegister => "unknown_register",
        /// The step needs memory that is not part of the stack.
        UnreadableMemory => "unreadable_memory",
        /// The step passed over a [`ResumePoint`](crate::ResumePoint) without meeting it.
        SkippedResumePoint => "skipped_resume_point",
        /// The code allows more than one caller, and nothing decides between them.
        Ambiguous => "ambiguous",
        /// The frame's module was loaded or unloaded while the sample was taken.
        ModuleChanged => "module_changed",
        /// The frame needs more code analysis than the walk's
        /// [budget](crate::WalkOptions::with_analysis_budget) has left.
        OverBudget => "over_budget",
        /// The frame has switched stacks, and the memory lacks the one that its caller is on.
        OtherStack => "other_stack",
    }
}

impl fmt::Display for Cause {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str(match self {
            Self::StackCopyEnded => "the copy of the stack ran out",
            Self::NoUnwindInfo => "no unwind information",
            Self::BadTables => "bad unwind tables",
            Self::ImplausibleCaller => "an implausible caller",
            Self::NoProgress => "no progress",
            Self::BufferFull => "the frame buffer is full",
            Self::UnknownRegister => "a needed register is unknown",
            Self::UnreadableMemory => "a read outside the stack",
            Self::SkippedResumePoint => "a step jumped over a resume point",
            Self::Ambiguous => "the code allows more than one caller",
            Self::ModuleChanged => "the module changed",
            Self::OverBudget => "code analysis ran over its budget",
            Self::OtherStack => "the caller is on another stack",
        })
    }
}

impl core::error::Error for Cause {}

/// Why a walk ended.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Hash)]
#[non_exhaustive]
pub enum Stop {
    /// There is evidence that the last frame is a root, and no frame is missing.
    Complete,
    /// The last frame is a root, but the stack has a [gap](crate::Frame::gap).
    RootAfterGap,
    /// The last frame has callers that were not found.
    Short(Cause),
}

impl Stop {
    /// Whether every frame was found.
    pub const fn is_complete(self) -> bool {
        matches!(self, Self::Complete)
    }

    /// Why the root was not reached, if it was not.
    pub const fn cause(self) -> Option<Cause> {
        match self {
            Self::Short(cause) => Some(cause),
            _ => None,
        }
    }

    /// A stable name in snake case: `complete`, `root_after_gap` or the [cause's](Cause::name).
    pub const fn name(self) -> &'static str {
        match self {
            Self::Complete => "complete",
            Self::RootAfterGap => "root_after_gap",
            Self::Short(cause) => cause.name(),
        }
    }
}

impl fmt::Display for Stop {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self {
            Self::Complete => f.write_str("complete"),
            Self::RootAfterGap => f.write_str("reached the root after a gap"),
            Self::Short(cause) => cause.fmt(f),
        }
    }
}
