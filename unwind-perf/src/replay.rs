//! Follows records in time order, wherever they come from, and makes a [`Sample`] of each sample.

use std::collections::VecDeque;

use unwind_core::{Arch, Architecture};

use crate::counters::{Counters, Share};
use crate::files::ReferencedFiles;
use crate::format::build_ids::BuildIds;
use crate::format::event::Events;
use crate::format::record::{Record, kind};
use crate::format::sample::{RawSample, RegisterWidth};
use crate::format::time_order::EventRecord;
use crate::holdback::{Completed, Holdback};
use crate::kernel::Kernel;
use crate::sample::OtherWordSize;
use crate::tasks::Tasks;
use crate::{Sample, Warning, registers};

/// The state of the recorded machine after the records so far.
pub(crate) struct Replay<A: Arch> {
    pub(crate) files: ReferencedFiles,
    kernel_architecture: Architecture,
    /// For mappings whose own record has none.
    build_ids: BuildIds,
    holdback: Holdback,
    counters: Counters,
    pub(crate) tasks: Tasks<A>,
    kernel: Kernel,
    /// The last sample's record, which a [`Sample`] borrows from.
    last_sample: Option<Completed>,
    /// The events that it has yet to be given for.
    shares: VecDeque<Share>,
    /// perf reports losses as they happen, and newer versions report the totals again at the end.
    lost_as_it_happened: u64,
    lost_in_total: u64,
    malformed: u64,
    other_word_size: OtherWordSize<A::OtherWordSize>,
    has_ended: bool,
}

impl<A: Arch> Replay<A> {
    pub(crate) fn new(
        kernel_architecture: Architecture,
        build_ids: BuildIds,
        holdback: Holdback,
        files: ReferencedFiles,
    ) -> Self {
        Self {
            files,
            kernel_architecture,
            build_ids,
            holdback,
            counters: Counters::default(),
            tasks: Tasks::new(),
            kernel: Kernel::default(),
            last_sample: None,
            shares: VecDeque::new(),
            lost_as_it_happened: 0,
            lost_in_total: 0,
            malformed: 0,
            other_word_size: OtherWordSize::default(),
            has_ended: false,
        }
    }

    /// Takes in the next record, after [`advance`](Self::advance) has found no more samples.
    pub(crate) fn add(&mut self, next: EventRecord, events: &Events) {
        self.holdback.add(next, events);
    }

    /// Says that no more records will come.
    pub(crate) fn end_records(&mut self) {
        self.holdback.end();
    }

    /// Goes on to the next sample, which [`sample`](Self::sample) then gives, and says whether there
    /// is one without more records.
    pub(crate) fn advance(&mut self, events: &Events) -> bool {
        while self.shares.is_empty() {
            let Some(next) = self.holdback.pop() else { return false };
            let applied = match next.timed.record.kind {
                kind::SAMPLE => self.take_sample(next, events),
                _ => self.apply(&next.timed.record, next.timed.time),
            };
            self.malformed += u64::from(applied.is_none());
        }
        true
    }

    /// Gives `None` if it is malformed.
    fn take_sample(&mut self, sample: Completed, events: &Events) -> Option<()> {
        let event = sample.timed.event?;
        let raw = RawSample::parse(&events.list[event], &sample.timed.record.body)?;
        self.counters.split(&raw, event, events, &mut self.shares);
        for share in self.shares.iter_mut().filter(|share| events.list[share.event].is_off_cpu()) {
            // One sample may stand for several switches.
            share.period = share.period.saturating_mul(sample.nanoseconds_off_cpu);
        }
        self.last_sample = Some(sample);
        Some(())
    }

    /// The sample that [`advance`](Self::advance) has just found.
    pub(crate) fn sample<'a>(&'a mut self, events: &'a Events) -> Option<Sample<'a, A>> {
        let share = self.shares.pop_front()?;
        let Completed { timed, user_callchain, .. } = self.last_sample.as_ref()?;
        let (record, event) = (&timed.record, &events.list[timed.event?]);
        let raw = RawSample { period: share.period, ..RawSample::parse(event, &record.body)? };

        let (thread_name, process) = self.tasks.thread(raw.pid, raw.tid);
        process.advance_to(raw.time, raw.pid, &self.files);
        let has_other_word_size = match raw.register_width {
            RegisterWidth::None => process.has_other_word_size,
            RegisterWidth::Bits32 => A::WORD == 8,
            RegisterWidth::Bits64 => A::WORD == 4,
        };
        let (kernel, mask) = (self.kernel_architecture, event.register_mask);
        let (registers, other_word_size) = if has_other_word_size {
            self.other_word_size.space = process.space.viewed_as();
            self.other_word_size.registers = registers::decode(kernel, mask, raw.registers);
            (None, Some(&self.other_word_size))
        } else {
            (registers::decode(kernel, mask, raw.registers), None)
        };
        Some(Sample {
            other_word_size,
            raw,
            record,
            event,
            event_index: share.event,
            deferred_callchain: user_callchain.as_deref(),
            registers,
            thread_name,
            process: process.view(&self.files),
            kernel: &self.kernel,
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
    fn apply(&mut self, record: &Record, time: u64) -> Option<()> {
        match record.kind {
            kind::MMAP | kind::MMAP2 => {
                let mmap = record.mmap()?;
                if record.is_kernel() {
                    self.kernel.map(&mmap, self.build_ids.of_kernel());
                } else if record.is_user() {
                    let is_kernel_wide =
                        crate::registers::narrow_guest(self.kernel_architecture).is_some();
                    let listed = self.build_ids.of_mapping(&mmap, is_kernel_wide);
                    self.tasks.process(mmap.pid).map(&mmap, listed, &mut self.files);
                }
            }
            kind::COMM => self.tasks.rename(&record.comm()?),
            kind::FORK => self.tasks.fork(&record.task()?, time, &self.files),
            kind::EXIT => self.tasks.exit(&record.task()?),
            kind::LOST => {
                self.lost_as_it_happened = self.lost_as_it_happened.saturating_add(record.lost()?)
            }
            kind::LOST_SAMPLES => {
                self.lost_in_total = self.lost_in_total.saturating_add(record.lost()?)
            }
            kind::BUILD_ID => self.build_ids.add(record),
            kind::CALLCHAIN_DEFERRED => _ = record.deferred_callchain()?,
            _ => {}
        }
        Some(())
    }
}
