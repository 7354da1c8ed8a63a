//! The samples of a recording.

use std::{fmt, mem};

use unwind_core::Arch;

use crate::files::ReferencedFiles;
use crate::holdback::{Holdback, MAX_HELD_BYTES};
use crate::replay::Replay;
use crate::{Error, Event, Options, Recording, Sample, Warning};

/// A recording's samples in time order, each with its process as it then was.
///
/// Memory use does not grow with the number of samples. A record with the counters of a group gives
/// a sample for each that has changed. A sample that waits for a later record, for its deferred user
/// frames or its [time off the CPU](Event::is_off_cpu), comes late if over 128 MiB lie between them.
pub struct Samples<A: Arch> {
    recording: Recording,
    replay: Replay<A>,
    has_read_all: bool,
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
        let origin = mem::take(&mut self.origin);
        let files = ReferencedFiles::new(options, A::ID, origin, is_live, clock_is_monotonic);
        let (build_ids, holdback) =
            (mem::take(&mut self.header.build_ids), Holdback::new(MAX_HELD_BYTES));
        let replay = Replay::new(self.kernel_architecture, build_ids, holdback, files);
        Ok(Samples { recording: self, replay, has_read_all: false })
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
        while !self.replay.advance(&self.recording.header.events) {
            if self.has_read_all {
                self.replay.end(self.recording.take_damage());
                return Ok(None);
            }
            match self.recording.next_record()? {
                Some(record) => self.replay.add(record, &self.recording.header.events),
                None => {
                    self.has_read_all = true;
                    self.replay.end_records();
                }
            }
        }
        Ok(self.replay.sample(&self.recording.header.events))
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
