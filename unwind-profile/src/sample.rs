//! What is known of a sample besides its stack.

/// Where and when a stack was seen, and how much it counts.
#[derive(Debug, Clone, Copy)]
pub struct Sample<'a> {
    pub(crate) pid: u32,
    pub(crate) tid: u32,
    pub(crate) thread_name: &'a str,
    pub(crate) time: u64,
    pub(crate) weight: u64,
}

impl<'a> Sample<'a> {
    /// A sample of weight 1. A thread with an empty name is called `thread TID`.
    pub fn new(pid: u32, tid: u32, thread_name: &'a str) -> Self {
        Self { pid, tid, thread_name, time: 0, weight: 1 }
    }

    /// Sets the time in nanoseconds, on any clock that all the profile's samples share.
    #[must_use]
    pub fn at(self, time: u64) -> Self {
        Self { time, ..self }
    }

    /// Sets the weight, in the profile's [`Unit`].
    #[must_use]
    pub fn with_weight(self, weight: u64) -> Self {
        Self { weight, ..self }
    }
}

/// What a sample's weight measures.
#[derive(Debug, Clone, Default, PartialEq, Eq)]
#[non_exhaustive]
pub enum Unit {
    /// The number of samples that it stands for.
    #[default]
    Samples,
    /// Time on a CPU.
    CpuNanoseconds,
    /// Time by the clock, running or not.
    WallNanoseconds,
    /// Memory allocated.
    Bytes,
    /// Occurrences of the named event, such as `page-faults`.
    Events(String),
}

impl Unit {
    pub(crate) fn is_time(&self) -> bool {
        matches!(self, Self::CpuNanoseconds | Self::WallNanoseconds)
    }
}
