//! One frame of a stack, as a profile takes it.

use stack_merge::{JitFunction, Label, MergedFrame};
use unwind_core::{Cause, FileAddress};
use unwind_process::Module;

/// A frame for [`Profile::add_sample`](crate::Profile::add_sample).
#[derive(Debug, Clone, Copy)]
pub struct StackFrame<'a>(pub(crate) Source<'a>);

#[derive(Debug, Clone, Copy)]
pub(crate) enum Source<'a> {
    Native(&'a Module, FileAddress),
    Kernel(&'a str),
    Jit(JitFunction<'a>),
    Interpreted(Label<'a>),
    Label(Label<'a>),
    Incomplete(Cause),
    Unknown,
}

impl<'a> StackFrame<'a> {
    /// A frame that came out of a [`Merge`](stack_merge::Merge).
    ///
    /// For a native frame, `locate` is given the lookup address and says which module holds it.
    /// A frame in no module is called `[unknown]`.
    pub fn merged(
        frame: MergedFrame<'a>,
        locate: impl FnOnce(u64) -> Option<(&'a Module, FileAddress)>,
    ) -> Self {
        Self(match frame {
            MergedFrame::Instruction(frame) | MergedFrame::ReturnAddress(frame) => {
                match locate(frame.lookup_address()) {
                    Some((module, address)) => Source::Native(module, address),
                    None => Source::Unknown,
                }
            }
            MergedFrame::Jit(function) => Source::Jit(function),
            MergedFrame::Interpreted(label) => Source::Interpreted(label),
            MergedFrame::Label(label) => Source::Label(label),
            MergedFrame::Incomplete(cause) => Source::Incomplete(cause),
            _ => Source::Unknown,
        })
    }

    /// Code in a module. `address` is the file address of the frame's
    /// [`lookup_address`](unwind_core::Frame::lookup_address).
    pub fn native(module: &'a Module, address: FileAddress) -> Self {
        Self(Source::Native(module, address))
    }

    /// A function in the kernel.
    pub fn kernel(name: &'a str) -> Self {
        Self(Source::Kernel(name))
    }

    /// A function in generated code.
    pub fn jit(function: JitFunction<'a>) -> Self {
        Self(Source::Jit(function))
    }

    /// A label.
    pub fn label(label: Label<'a>) -> Self {
        Self(Source::Label(label))
    }

    /// The mark for frames that are missing, at the root or in a gap.
    pub fn incomplete(cause: Cause) -> Self {
        Self(Source::Incomplete(cause))
    }

    /// Code of which nothing is known. It is called `[unknown]`.
    pub fn unknown() -> Self {
        Self(Source::Unknown)
    }
}
