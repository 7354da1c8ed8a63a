//! Replays a recording's records, and stops at each sample.

use std::fmt;

use unwind_core::Arch;

use crate::files::ReferencedFiles;
use crate::format::order::EventRecord;
use crate::format::record::{Record, kind};
use crate::format::sample::{RawSample, RegisterWidth};
use crate::kernel::Kernel;
use crate::tasks::Tasks;
use crate::{Error, Event, Options, Recording, Sample, Warning, registers};

/// A recording's samples in time order, each with its process as it then was.
///
/// Memory use does not grow with the number of samples.
pub struct Samples<A: Arch> {
    recording: Recording,
    files: ReferencedFiles,
    tasks: Tasks<A>,
    kernel: Kernel,
    /// The record that the last sample borrows from.
    current: Option<Record>,
    /// perf reports losses as they happen, and newer versions report the totals again at the end.
    lost_as_it_happened: u64,
    lost_in_total: u64,
    malformed: u64,
    warned_of_word_size: bool,
    has_ended: bool,
}

impl<A: Arch> Samples<A> {
    pub(crate) fn new(mut recording: Recording, options: &Options) -> Self {
        let clock_is_monotonic = recording.events().iter().any(Event::uses_monotonic_clock);
        let is_live = recording.size().is_none();
        Self {
            files: ReferencedFiles::new(
                options,
                recording.directory.take(),
                is_live,
                clock_is_monotonic,
            ),
            recording,
            tasks: Tasks::new(),
            kernel: Kernel::default(),
            current: None,
            lost_as_it_happened: 0,
            lost_in_total: 0,
            malformed: 0,
            warned_of_word_size: false,
            has_ended: false,
        }
    }

    /// The next sample, or `None` at the end.
    ///
    /// Damage is not an error: the samples end there, with a [warning](Self::next_warning).
    ///
    /// # Errors
    ///
    /// If the file or pipe cannot be read.
    pub fn next_sample(&mut self) -> Result<Option<Sample<'_, A>>, Error> {
        let Some((record, event_index)) = self.replay_to_sample()? else {
            self.end();
            return Ok(None);
        };
        let record = self.current.insert(record);
        let event = &self.recording.events()[event_index];
        let Some(raw) = RawSample::parse(event, &record.body) else { return Ok(None) };

        let own_width = if A::WORD == 4 { RegisterWidth::Bits32 } else { RegisterWidth::Bits64 };
        if raw.register_width != own_width
            && raw.register_width != RegisterWidth::None
            && !self.warned_of_word_size
        {
            self.warned_of_word_size = true;
            self.files.warn(Warning::OtherWordSize);
        }
        let registers = registers::decode(
            self.recording.kernel_architecture,
            event.register_mask,
            raw.registers,
        );
        let (thread_name, process) = self.tasks.thread(raw.pid, raw.tid);
        process.advance_to(raw.time, raw.pid, &self.files);
        Ok(Some(Sample {
            has_own_word_size: raw.register_width == own_width,
            raw,
            record,
            event,
            event_index,
            registers,
            thread_name,
            process,
            kernel: &self.kernel,
            files: &self.files,
        }))
    }

    /// The oldest warning that has not been taken. Some come only once the samples have ended.
    pub fn next_warning(&mut self) -> Option<Warning> {
        self.files.next_warning()
    }

    /// How many samples the kernel has dropped so far.
    pub fn lost(&self) -> u64 {
        self.lost_as_it_happened.max(self.lost_in_total)
    }

    /// About how much of the recording has been read, for a progress bar.
    pub fn bytes_read(&self) -> u64 {
        self.recording.records.bytes_read()
    }

    /// Returns a sample that is known to parse, with its event.
    fn replay_to_sample(&mut self) -> Result<Option<(Record, usize)>, Error> {
        loop {
            let recording = &mut self.recording;
            let next = match recording.lookahead.pop_front() {
                None => recording.records.next(&recording.header.events)?,
                seen => seen,
            };
            let Some(EventRecord { record, event }) = next else { return Ok(None) };
            if record.kind != kind::SAMPLE {
                self.malformed += u64::from(self.replay(&record).is_none());
            } else if let Some(event) = event
                && RawSample::parse(&recording.events()[event], &record.body).is_some()
            {
                return Ok(Some((record, event)));
            } else {
                self.malformed += 1;
            }
        }
    }

    /// `None` if the record is malformed.
    fn replay(&mut self, record: &Record) -> Option<()> {
        let header = &mut self.recording.header;
        match record.kind {
            kind::MMAP | kind::MMAP2 => {
                let mmap = record.mmap()?;
                let listed = |path: &[u8]| header.build_ids.get(path);
                if record.is_kernel() {
                    self.kernel.map(&mmap, |path| listed(path).cloned());
                } else if record.is_user() {
                    let build_id = mmap.build_id.or_else(|| listed(mmap.path).map(Vec::as_slice));
                    self.tasks.process(mmap.pid).map(&mmap, build_id, &mut self.files);
                }
            }
            kind::COMM => self.tasks.rename(&record.comm()?),
            kind::FORK => self.tasks.fork(&record.task()?),
            kind::EXIT => self.tasks.exit(&record.task()?),
            kind::LOST => {
                self.lost_as_it_happened = self.lost_as_it_happened.saturating_add(record.lost()?)
            }
            kind::LOST_SAMPLES => {
                self.lost_in_total = self.lost_in_total.saturating_add(record.lost()?)
            }
            kind::BUILD_ID => header.add_build_id(record),
            _ => {}
        }
        Some(())
    }

    fn end(&mut self) {
        if std::mem::replace(&mut self.has_ended, true) {
            return;
        }
        let damage =
            match (self.recording.header.damage.take(), self.recording.records.take_damage()) {
                (Some(of_header), Some(Warning::CutShort)) => [Some(of_header), None],
                (of_header, of_records) => [of_header, of_records],
            };
        let malformed =
            (self.malformed > 0).then_some(Warning::Malformed { records: self.malformed });
        let lost = (self.lost() > 0).then_some(Warning::Lost { samples: self.lost() });
        for warning in damage.into_iter().chain([malformed, lost]).flatten() {
            self.files.warn(warning);
        }
    }
}

impl<A: Arch> fmt::Debug for Samples<A> {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_struct("Samples").field("bytes_read", &self.bytes_read()).finish_non_exhaustive()
    }
}
