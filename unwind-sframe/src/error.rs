//! What can be wrong with a section as a whole.

use core::fmt;

/// Why a section cannot be used.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
#[non_exhaustive]
pub enum Error {
    /// It lacks the magic number, in little-endian order.
    NotSframe,
    /// It is of a later version.
    Version(u8),
    /// It has the format's number of some other architecture.
    Architecture(u8),
    /// It is from an object file, where the functions have no addresses yet.
    Unsorted,
    /// Its header describes more than it holds.
    CutShort,
}

impl fmt::Display for Error {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self {
            Self::NotSframe => f.write_str("not a little-endian SFrame section"),
            Self::Version(number) => write!(f, "SFrame version {number} is not known; 1 to 3 are"),
            Self::Architecture(number) => {
                write!(f, "SFrame's architecture {number} is neither x86-64 nor AArch64")
            }
            Self::Unsorted => f.write_str("the SFrame section is not sorted; link the file first"),
            Self::CutShort => f.write_str("the SFrame section is cut short"),
        }
    }
}

impl core::error::Error for Error {}
