use std::ffi::c_int;
use std::{error, fmt, io};

/// Why setting something up failed.
#[derive(Debug)]
#[non_exhaustive]
pub enum Error {
    /// A process has one sampler at a time.
    AlreadyRunning,
    /// The frequency is zero or too high.
    Frequency(u32),
    /// The signal cannot be caught, or reports faults.
    Signal(c_int),
    /// A size is zero or too large.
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
    #[non_exhaustive]
    System {
        /// What was being done.
        action: &'static str,
        /// The system's reason.
        source: io::Error,
    },
}

impl fmt::Display for Error {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self {
            Self::AlreadyRunning => {
                f.write_str("a sampler is already running in this process; stop it first")
            }
            Self::Frequency(hertz) => {
                write!(f, "cannot sample at {hertz} Hz; choose from 1 to 10000")
            }
            Self::Signal(signal) => write!(
                f,
                "cannot sample with signal {signal}; choose SIGPROF, SIGUSR1, SIGUSR2 or a real-time signal"
            ),
            Self::Size { name, value, limit } => {
                write!(f, "{name} is {value}; choose from 1 to {limit}")
            }
            Self::System { action, source } => write!(f, "cannot {action}: {source}"),
        }
    }
}

impl error::Error for Error {
    fn source(&self) -> Option<&(dyn error::Error + 'static)> {
        if let Self::System { source, .. } = self { Some(source) } else { None }
    }
}

/// Why a walk could not begin.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
#[non_exhaustive]
pub enum Unavailable {
    /// [`init`](crate::init) has not finished yet.
    NotInitialized,
    /// Every workspace is in use by another walk.
    Busy,
}

impl fmt::Display for Unavailable {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str(match self {
            Self::NotInitialized => "unwind_sampler::init has not been called",
            Self::Busy => "too many walks are under way at once",
        })
    }
}

impl error::Error for Unavailable {}
