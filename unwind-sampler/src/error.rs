use std::ffi::c_int;
use std::io;

/// Why setting something up failed.
#[derive(Debug, thiserror::Error)]
#[non_exhaustive]
pub enum Error {
    /// A process has one sampler at a time.
    #[error("a sampler is already running in this process; stop it first")]
    AlreadyRunning,
    /// The frequency is zero or too high.
    #[error("cannot sample at {0} Hz; choose from 1 to 10000")]
    Frequency(u32),
    /// The signal cannot be caught, or reports faults.
    #[error(
        "cannot sample with signal {0}; choose SIGPROF, SIGUSR1, SIGUSR2 or a real-time signal"
    )]
    Signal(c_int),
    /// A size is zero or too large.
    #[error("{name} is {value}; choose from 1 to {limit}")]
    #[non_exhaustive]
    Size {
        /// What the size is of.
        name: &'static str,
        /// What was asked for.
        value: usize,
        /// The most that is allowed.
        limit: usize,
    },
    /// The system refused.
    #[error("cannot {action}: {source}")]
    #[non_exhaustive]
    System {
        /// What was being done.
        action: &'static str,
        /// The system's reason.
        source: io::Error,
    },
}

/// Why a walk could not begin.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash, thiserror::Error)]
#[non_exhaustive]
pub enum Unavailable {
    /// [`init`](crate::init) has not finished yet.
    #[error("unwind_sampler::init has not been called")]
    NotInitialized,
    /// Every workspace is in use by another walk.
    #[error("too many walks are under way at once")]
    Busy,
}
