//! What a frame's address is.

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
