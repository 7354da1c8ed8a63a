//! One frame of a call stack.

use core::fmt;
use core::hash::{Hash, Hasher};

use crate::Cause;
use crate::cache::frame_word::{Facts, Traits};

/// What a frame's address is.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
#[non_exhaustive]
pub enum FrameKind {
    /// An interrupted instruction: a sample's leaf, or the frame under a signal handler.
    Instruction,
    /// A return address, which may lie just past the end of the function that made the call.
    Return,
}

impl FrameKind {
    /// The address under which tables and symbols describe a frame of this kind.
    #[inline]
    pub const fn lookup_address(self, address: u64) -> u64 {
        match self {
            Self::Instruction => address,
            Self::Return => address.saturating_sub(1),
        }
    }
}

/// How a frame was found.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Hash)]
#[non_exhaustive]
pub enum Method {
    /// It is the one that the initial registers describe.
    Registers,
    /// By DWARF call frame information.
    Dwarf,
    /// By ARM's exception-handling tables.
    Ehabi,
    /// By a frame record.
    FramePointer,
    /// By reading the machine code.
    CodeAnalysis,
    /// In the registers that the kernel saved for a signal handler.
    SignalFrame,
    /// It is a [`ResumePoint`](crate::ResumePoint).
    ResumePoint,
    /// By an unwinder of the user's own.
    Custom,
}

impl Method {
    /// A stable name in snake case, such as `frame_pointer`.
    pub const fn name(self) -> &'static str {
        match self {
            Self::Registers => "registers",
            Self::Dwarf => "dwarf",
            Self::Ehabi => "ehabi",
            Self::FramePointer => "frame_pointer",
            Self::CodeAnalysis => "code_analysis",
            Self::SignalFrame => "signal_frame",
            Self::ResumePoint => "resume_point",
            Self::Custom => "custom",
        }
    }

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

/// The value that the stack pointer will have when execution resumes at a frame's address.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
#[non_exhaustive]
pub enum StackPointer {
    /// Exactly this.
    Exact(u64),
    /// This or higher, which is all that an AArch64 or ARM frame record tells.
    AtLeast(u64),
    /// Not known. A [`Walk`](crate::Walk) never gives this; other unwinders do.
    Unknown,
}

impl StackPointer {
    /// The value, if it is exact.
    pub const fn exact(self) -> Option<u64> {
        match self {
            Self::Exact(sp) => Some(sp),
            _ => None,
        }
    }

    /// The lowest value that it may have, if anything is known.
    pub const fn lower_bound(self) -> Option<u64> {
        match self {
            Self::Exact(sp) | Self::AtLeast(sp) => Some(sp),
            Self::Unknown => None,
        }
    }
}

/// One frame of a call stack. The default value only serves to fill a buffer.
#[derive(Clone, Copy)]
pub struct Frame {
    pub(crate) address: u64,
    pub(crate) sp: u64,
    pub(crate) facts: Facts,
}

impl Frame {
    /// A frame from elsewhere. The address must have no Thumb bit and no signature.
    pub const fn new(address: u64, sp: StackPointer, kind: FrameKind, method: Method) -> Self {
        let (sp, flag) = match sp {
            StackPointer::Exact(sp) => (sp, 0),
            StackPointer::AtLeast(sp) => (sp, Traits::SP_AT_LEAST),
            StackPointer::Unknown => (0, Traits::SP_UNKNOWN),
        };
        let traits = Traits::new(kind, method).with(flag, true);
        Self { address, sp, facts: Facts::new(traits) }
    }

    /// This frame, as the first one after a gap.
    #[must_use]
    pub const fn after_gap(mut self, cause: Cause) -> Self {
        self.facts = self.facts.after_gap(cause);
        self
    }

    /// Where execution resumes: not reduced by one, with no Thumb bit and no signature.
    #[inline]
    pub const fn address(&self) -> u64 {
        self.address
    }

    /// The address under which to look up the frame's function and line.
    #[inline]
    pub const fn lookup_address(&self) -> u64 {
        self.kind().lookup_address(self.address)
    }

    /// The stack pointer when execution resumes here.
    #[inline]
    pub const fn sp(&self) -> StackPointer {
        if self.facts.traits().has(Traits::SP_UNKNOWN) {
            StackPointer::Unknown
        } else if self.facts.traits().has(Traits::SP_AT_LEAST) {
            StackPointer::AtLeast(self.sp)
        } else {
            StackPointer::Exact(self.sp)
        }
    }

    /// What the address is.
    #[inline]
    pub const fn kind(&self) -> FrameKind {
        if self.facts.traits().has(Traits::RETURN) {
            FrameKind::Return
        } else {
            FrameKind::Instruction
        }
    }

    /// How the frame was found.
    #[inline]
    pub const fn method(&self) -> Method {
        self.facts.traits().method()
    }

    /// Whether the frame is known to run Thumb code.
    #[inline]
    pub const fn is_thumb(&self) -> bool {
        self.facts.traits().has(Traits::THUMB)
    }

    /// Why frames may be missing between this one and the younger one before it, if they may.
    #[inline]
    pub const fn gap(&self) -> Option<Cause> {
        self.facts.gap()
    }

    #[inline]
    fn identity(&self) -> [u64; 3] {
        [self.address, self.sp, self.facts.identity()]
    }
}

impl PartialEq for Frame {
    #[inline]
    fn eq(&self, other: &Self) -> bool {
        self.identity() == other.identity()
    }
}

impl Eq for Frame {}

impl Hash for Frame {
    #[inline]
    fn hash<H: Hasher>(&self, state: &mut H) {
        self.identity().hash(state);
    }
}

impl Default for Frame {
    fn default() -> Self {
        Self::new(0, StackPointer::Exact(0), FrameKind::Instruction, Method::Registers)
    }
}

impl fmt::Debug for Frame {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_struct("Frame")
            .field("address", &format_args!("{:#x}", self.address))
            .field("sp", &format_args!("{:x?}", self.sp()))
            .field("kind", &self.kind())
            .field("method", &self.method())
            .field("gap", &self.gap())
            .finish()
    }
}
