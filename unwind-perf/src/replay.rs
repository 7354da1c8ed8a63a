//! Follows records in time order, wherever they come from, and makes a [`Sample`] of each sample.

use std::collections::HashMap;

use unwind_core::{Arch, Architecture};

use crate::files::ReferencedFiles;
use crate::format::header::add_build_id;
use crate::format::record::{Record, kind};
use crate::format::sample::{RawSample, RegisterWidth};
use crate::format::time_order::EventRecord;
use crate::kernel::Kernel;
use crate::tasks::Tasks;
use crate::{Event, Sample, Warning, registers};

/// The state of the recorded machine after the records so far.
pub(crate) struct Replay<A: Arch> {
    pub(crate) files: ReferencedFiles,
    kernel_architecture: Architecture,
    /// By path, for mappings whose own record has none.
    build_ids: HashMap<Vec<u8>, Vec<u8>>,
    tasks: Tasks<A>,
    kernel: Kernel,
    /// The last sample's record, which a [`Sample`] borrows from, and the index of its event.
    last_sample: Option<(Record, usize)>,
    /// perf reports losses as they happen, and newer versions report the totals again at the end.
    lost_as_it_happened: u64,
    lost_in_total: u64,
    malformed: u64,
    warned_of_word_size: bool,
    has_ended: bool,
}

impl<A: Arch> Replay<A> {
    pub(crate) fn new(
        kernel_architecture: Architecture,
        build_ids: HashMap<Vec<u8>, Vec<u8>>,
        files: ReferencedFiles,
    ) -> Self {
        Self {
            files,
            kernel_architecture,
            build_ids,
            tasks: Tasks::new(),
            kernel: Kernel::default(),
            last_sample: None,
            lost_as_it_happened: 0,
            lost_in_total: 0,
            malformed: 0,
            warned_of_word_size: false,
            has_ended: false,
        }
    }

    /// Takes in the next record. Says whether it was a sample, which [`sample`](Self::sample) then
    /// gives.
    pub(crate) fn advance(&mut self, next: EventRecord, events: &[Event]) -> bool {
        let EventRecord { record, event } = next;
        if record.kind != kind::SAMPLE {
            self.malformed += u64::from(self.apply(&record).is_none());
        } else if let Some(event) = event
            && RawSample::parse(&events[event], &record.body).is_some()
        {
            self.last_sample = Some((record, event));
            return true;
        } else {
            self.malformed += 1;
        }
        false
    }

    /// The sample that [`advance`](Self::advance) has just taken in.
    pub(crate) fn sample<'a>(&'a mut self, events: &'a [Event]) -> Option<Sample<'a, A>> {
        let (record, event_index) = self.last_sample.as_ref()?;
        let event = &events[*event_index];
        let raw = RawSample::parse(event, &record.body)?;

        let own_width = if A::WORD == 4 { RegisterWidth::Bits32 } else { RegisterWidth::Bits64 };
        let has_own_word_size = raw.register_width == own_width;
        let has_registers = raw.register_width != RegisterWidth::None;
        if has_registers && !has_own_word_size && !self.warned_of_word_size {
            self.warned_of_word_size = true;
            self.files.warn(Warning::OtherWordSize);
        }
        let registers =
            registers::decode(self.kernel_architecture, event.register_mask, raw.registers);
        let (thread_name, process) = self.tasks.thread(raw.pid, raw.tid);
        process.advance_to(raw.time, raw.pid, &self.files);
        Some(Sample {
            has_own_word_size,
            raw,
            record,
            event,
            event_index: *event_index,
            registers,
            thread_name,
            process,
            kernel: &self.kernel,
            files: &self.files,
        })
    }

    pub(crate) fn lost(&self) -> u64 {
        self.lost_as_it_happened.max(self.lost_in_total)
    }

    /// Gives the warnings that sum up all records, after those of `damage`. Only the first call
    /// does anything.
    pub(crate) fn end(&mut self, damage: impl IntoIterator<Item = Warning>) {
        if std::mem::replace(&mut self.has_ended, true) {
            return;
        }
        let malformed =
            (self.malformed > 0).then_some(Warning::Malformed { records: self.malformed });
        let lost = (self.lost() > 0).then_some(Warning::Lost { samples: self.lost() });
        for warning in damage.into_iter().chain(malformed).chain(lost) {
            self.files.warn(warning);
        }
    }

    /// Applies a record that is not a sample, or gives `None` if it is malformed.
    fn apply(&mut self, record: &Record) -> Option<()> {
        match record.kind {
            kind::MMAP | kind::MMAP2 => {
                let mmap = record.mmap()?;
                let listed = |path: &[u8]| self.build_ids.get(path);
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
            kind::BUILD_ID => add_build_id(&mut self.build_ids, record),
            _ => {}
        }
        Some(())
    }
}
