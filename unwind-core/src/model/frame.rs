//! One frame of a call stack.

use core::fmt;
use core::hash::{Hash, Hasher};

use crate::cache::frame_word::FrameWord;
use crate::{Cause, FrameKind, Method};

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
///
/// Whether a frame is a [guess](Self::is_guessed) plays no part in comparing or hashing it.
#[derive(Clone, Copy)]
pub struct Frame {
    pub(crate) address: u64,
    pub(crate) sp: u64,
    /// All else that is known of the frame.
    pub(crate) word: FrameWord,
}

impl Frame {
    /// The quickest frame to fill a buffer with, since all its bytes are zero.
    pub(crate) const ZEROED: Self =
        Self::new(0, StackPointer::Exact(0), FrameKind::Return, Method::Registers);

    /// A frame from elsewhere. The address must have no Thumb bit and no signature.
    pub const fn new(address: u64, sp: StackPointer, kind: FrameKind, method: Method) -> Self {
        let word = FrameWord::new(kind, method);
        match sp {
            StackPointer::Exact(sp) => Self { address, sp, word },
            StackPointer::AtLeast(sp) => Self { address, sp, word: word.with_exact_sp(false) },
            StackPointer::Unknown => Self { address, sp: 0, word: word.without_sp() },
        }
    }

    /// This frame, as the first one after a gap.
    #[must_use]
    pub const fn after_gap(mut self, cause: Cause) -> Self {
        self.word = self.word.after_gap(cause);
        self
    }

    /// This frame, as a [guess](Self::is_guessed).
    #[must_use]
    pub const fn guessed(mut self) -> Self {
        self.word = self.word.with_guess(true);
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
        if !self.word.has_sp() {
            StackPointer::Unknown
        } else if self.word.is_sp_exact() {
            StackPointer::Exact(self.sp)
        } else {
            StackPointer::AtLeast(self.sp)
        }
    }

    /// What the address is.
    #[inline]
    pub const fn kind(&self) -> FrameKind {
        self.word.kind()
    }

    /// How the frame was found.
    #[inline]
    pub const fn method(&self) -> Method {
        self.word.method()
    }

    /// Whether the step to this frame rests on a heuristic, such as a frame pointer in code that is
    /// not known to keep one. The frame may then be false, or a true one before it may be missing.
    ///
    /// Only this step is marked, but every older frame was found from it.
    #[inline]
    pub const fn is_guessed(&self) -> bool {
        self.word.is_guessed()
    }

    /// Whether the frame is known to run Thumb code.
    #[inline]
    pub const fn is_thumb(&self) -> bool {
        self.word.is_thumb()
    }

    /// Why frames may be missing between this one and the younger one before it, if they may.
    #[inline]
    pub const fn gap(&self) -> Option<Cause> {
        self.word.gap()
    }

    #[inline]
    fn identity(&self) -> [u64; 3] {
        [self.address, self.sp, self.word.identity()]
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
    #[inline]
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
            .field("is_guessed", &self.is_guessed())
            .finish()
    }
}
