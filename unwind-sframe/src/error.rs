//! What can be wrong with a section as a whole.

/// Why a section cannot be used.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash, thiserror::Error)]
#[non_exhaustive]
pub enum Error {
    /// It lacks the magic number, in little-endian order.
    #[error("not a little-endian SFrame section")]
    NotSframe,
    /// It is of a later version.
    #[error("SFrame version {0} is not known; 1 to 3 are")]
    Version(u8),
    /// It has the format's number of some other architecture.
    #[error("SFrame's architecture {0} is neither x86-64 nor AArch64")]
    Architecture(u8),
    /// It is from an object file, where the functions have no addresses yet.
    #[error("the SFrame section is not sorted; link the file first")]
    Unsorted,
    /// Its header describes more than it holds.
    #[error("the SFrame section is cut short")]
    CutShort,
}
