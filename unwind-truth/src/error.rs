//! What can go wrong with a recording.

use std::io;
use std::path::PathBuf;

use unwind_core::Architecture;

/// Why a recording could not be made, read or replayed.
#[derive(Debug, thiserror::Error)]
#[non_exhaustive]
pub enum Error {
    /// The program could not be single-stepped.
    #[error("cannot record {}: {cause}", program.display())]
    #[non_exhaustive]
    Record {
        /// The executable.
        program: PathBuf,
        /// What went wrong.
        cause: io::Error,
    },
    /// The bytes are of some other format.
    #[error("not a recording of unwind-truth")]
    NotARecording,
    /// The recording has a format that this release does not know.
    #[error("the recording has format version {0}; use a later release of unwind-truth")]
    Version(u8),
    /// The recording is cut short, corrupt or over the size limit.
    #[error("the recording is cut short, corrupt or over 1 GiB unpacked; record it again")]
    Damaged,
    /// The type parameter is not the recording's architecture, which is this one.
    #[error("the recording is of an {0} program")]
    Architecture(Architecture),
}
