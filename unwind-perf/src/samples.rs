//! The samples of a recording.

use std::{fmt, mem};

use unwind_core::Arch;

use crate::files::ReferencedFiles;
use crate::replay::Replay;
use crate::{Error, Event, Options, Recording, Sample, Warning};

/// A recording's samples in time order, each with its process as it then was.
///
/// Memory use does not grow with the number of samples.
pub struct Samples<A: Arch> {
    recording: Recording,
    replay: Replay<A>,
}

impl Recording {
    /// Starts to read the samples.
    ///
    /// # Errors
    ///
    /// [`Error::WrongArchitecture`] unless `A` is the type for [`architecture`](Self::architecture).
    pub fn samples<A: Arch>(mut self, options: &Options) -> Result<Samples<A>, Error> {
        if A::ID != self.architecture() {
            return Err(Error::WrongArchitecture(self.architecture()));
        }
        let clock_is_monotonic = self.events().iter().any(Event::uses_monotonic_clock);
        let is_live = self.size().is_none();
        let files =
            ReferencedFiles::new(options, self.directory.take(), is_live, clock_is_monotonic);
        let replay =
            Replay::new(self.kernel_architecture, mem::take(&mut self.header.build_ids), files);
        Ok(Samples { recording: self, replay })
    }
}

impl<A: Arch> Samples<A> {
    /// The next sample, or `None` at the end.
    ///
    /// Damage is not an error: the samples end there, with a [warning](Self::next_warning).
    ///
    /// # Errors
    ///
    /// If the file or pipe cannot be read.
    pub fn next_sample(&mut self) -> Result<Option<Sample<'_, A>>, Error> {
        while let Some(record) = self.recording.next_record()? {
            if self.replay.advance(record, self.recording.events()) {
                return Ok(self.replay.sample(self.recording.events()));
            }
        }
        self.replay.end(self.recording.take_damage());
        Ok(None)
    }

    /// The oldest warning that has not been taken. Some come only once the samples have ended.
    pub fn next_warning(&mut self) -> Option<Warning> {
        self.replay.files.next_warning()
    }

    /// How many samples the kernel has dropped so far.
    pub fn lost(&self) -> u64 {
        self.replay.lost()
    }

    /// About how much of the recording has been read, for a progress bar.
    pub fn bytes_read(&self) -> u64 {
        self.recording.records.bytes_read()
    }
}

impl<A: Arch> fmt::Debug for Samples<A> {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_struct("Samples").field("bytes_read", &self.bytes_read()).finish_non_exhaustive()
    }
}
