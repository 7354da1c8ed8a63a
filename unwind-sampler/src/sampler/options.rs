#[cfg(unix)]
use std::ffi::c_int;
use std::time::Duration;

use crate::error::Error;
use crate::walk::DEFAULT_FRAMES;

/// What decides when a thread is sampled.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Hash)]
#[non_exhaustive]
pub enum Clock {
    /// Its own time on a CPU, in the kernel too. Linux's timers fire at most at its tick rate,
    /// often 250 Hz; the samples' weights make up for that.
    #[default]
    Cpu,
    /// Real time, whether it runs or waits. Under Linux, some system calls then fail with `EINTR`.
    Wall,
    /// Nothing here: you send it the signal, and each signal weighs one interval. Those from a timer
    /// may be [skipped](crate::Losses::skipped); those from `raise` or `pthread_kill` never are.
    /// Only Linux has this clock; elsewhere the sampler does not start.
    External,
}

/// How to [start](crate::Sampler::start) a sampler.
#[derive(Clone, Debug)]
pub struct Options {
    pub(crate) clock: Clock,
    pub(super) frequency: u32,
    #[cfg(unix)]
    pub(crate) signal: c_int,
    pub(crate) all_threads: bool,
    pub(super) max_frames: usize,
    pub(super) buffer: usize,
}

impl Options {
    /// Every thread, 1,000 times for each second of its CPU time, with `SIGPROF`.
    pub const fn new() -> Self {
        Self {
            clock: Clock::Cpu,
            frequency: 1000,
            #[cfg(unix)]
            signal: libc::SIGPROF,
            all_threads: true,
            max_frames: DEFAULT_FRAMES,
            buffer: 512,
        }
    }

    /// Sets the clock.
    #[must_use]
    pub const fn with_clock(self, clock: Clock) -> Self {
        Self { clock, ..self }
    }

    /// Sets how many samples to ask for in each second of a thread's clock: 1 to 10,000.
    ///
    /// Whatever you ask for, samples are [skipped](crate::Losses::skipped) as far as is needed to
    /// leave each thread three quarters of its time.
    #[must_use]
    pub const fn with_frequency(self, frequency: u32) -> Self {
        Self { frequency, ..self }
    }

    /// Sets the signal. Only Linux uses one.
    #[cfg(unix)]
    #[must_use]
    pub const fn with_signal(self, signal: c_int) -> Self {
        Self { signal, ..self }
    }

    /// With `false`, only the threads that you [select](crate::Sampler::select) are sampled.
    #[must_use]
    pub const fn with_all_threads(self, all_threads: bool) -> Self {
        Self { all_threads, ..self }
    }

    /// Sets how many native frames a sample may have: 1 to 65,536, and by default 1,024.
    #[must_use]
    pub const fn with_max_frames(self, max_frames: usize) -> Self {
        Self { max_frames, ..self }
    }

    /// Sets how many samples may wait for the sampler's own thread: 1 to 65,536, and by default 512.
    #[must_use]
    pub const fn with_buffer(self, samples: usize) -> Self {
        Self { buffer: samples, ..self }
    }

    pub(super) fn interval(&self) -> Duration {
        Duration::from_secs(1) / self.frequency
    }

    pub(super) fn check(&self) -> Result<(), Error> {
        const LIMIT: usize = 1 << 16;
        if !(1..=10_000).contains(&self.frequency) {
            return Err(Error::Frequency(self.frequency));
        }
        #[cfg(unix)]
        if !can_sample_with(self.signal) {
            return Err(Error::Signal(self.signal));
        }
        let sizes = [("the number of frames", self.max_frames), ("the buffer's size", self.buffer)];
        match sizes.into_iter().find(|(_, value)| !(1..=LIMIT).contains(value)) {
            Some((name, value)) => Err(Error::Size { name, value, limit: LIMIT }),
            None => Ok(()),
        }
    }
}

#[cfg(unix)]
fn can_sample_with(signal: c_int) -> bool {
    use libc::{SIGABRT, SIGBUS, SIGFPE, SIGILL, SIGKILL, SIGSEGV, SIGSTOP, SIGSYS, SIGTRAP};
    let unfit = [SIGABRT, SIGBUS, SIGFPE, SIGILL, SIGKILL, SIGSEGV, SIGSTOP, SIGSYS, SIGTRAP];
    signal > 0 && !unfit.contains(&signal)
}

impl Default for Options {
    fn default() -> Self {
        Self::new()
    }
}
