//! How a frame was found.

use core::fmt;

use crate::model::named_enum::named_enum;

named_enum! {
    /// How a frame was found.
    #[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Hash)]
    #[non_exhaustive]
    pub enum Method {
        /// It is the one that the initial registers describe.
        Registers => "registers",
        /// By DWARF call frame information.
        Dwarf => "dwarf",
        /// By ARM's exception-handling tables.
        Ehabi => "ehabi",
        /// By a frame record.
        FramePointer => "frame_pointer",
        /// By reading the machine code.
        CodeAnalysis => "code_analysis",
        /// In the registers that the kernel saved for a signal handler.
        SignalFrame => "signal_frame",
        /// It is a [`ResumePoint`](crate::ResumePoint).
        ResumePoint => "resume_point",
        /// By an unwinder of the user's own.
        Custom => "custom",
        /// By the unwind data of a Windows executable or library.
        Pe => "pe",
        /// By the compact unwind information of a Mach-O file, or by the shape of its stubs.
        CompactUnwind => "compact_unwind",
        /// By the table of a Go program, or by what its runtime saved when it switched stacks.
        Go => "go",
        /// By an SFrame table.
        Sframe => "sframe",
    }
}

impl Method {
    /// Whether a caller found this way is believed only if a call instruction precedes it.
    pub(crate) const fn needs_call(self) -> bool {
        matches!(self, Self::FramePointer | Self::CodeAnalysis)
    }
}

impl fmt::Display for Method {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.pad(self.name())
    }
}
