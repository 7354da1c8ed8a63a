//! What comes out of a merge.

use core::fmt;

use unwind_core::{Cause, Frame, FrameKind};

use crate::{JitFunction, Label};

/// One frame of a merged stack.
///
/// It displays as its name, which for a native frame is still the address.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
#[non_exhaustive]
pub enum MergedFrame<'a> {
    /// Native code that was interrupted.
    Instruction(Frame),
    /// Native code that made a call.
    ReturnAddress(Frame),
    /// A function in generated code.
    Jit(JitFunction<'a>),
    /// A frame of an interpreter.
    Interpreted(Label<'a>),
    /// A label.
    Label(Label<'a>),
    /// Native frames are missing here: at the root of a short walk, or in a gap.
    Incomplete(Cause),
}

impl MergedFrame<'_> {
    #[inline]
    pub(crate) fn native(frame: Frame) -> Self {
        match frame.kind() {
            FrameKind::Instruction => Self::Instruction(frame),
            _ => Self::ReturnAddress(frame),
        }
    }
}

impl fmt::Display for MergedFrame<'_> {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self {
            Self::Instruction(frame) | Self::ReturnAddress(frame) => {
                write!(f, "{:#x}", frame.address())
            }
            Self::Jit(function) => f.write_str(function.name()),
            Self::Interpreted(label) | Self::Label(label) => label.fmt(f),
            Self::Incomplete(cause) => write!(f, "[incomplete: {cause}]"),
        }
    }
}
