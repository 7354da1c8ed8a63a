//! Holds back samples that a later record completes.
//!
//! With `--call-graph fp,defer`, the kernel writes a sample's user frames only when the thread
//! returns to user space. And how long a thread stayed off the CPU is known only when it is back.
//! The records behind such a sample wait too, which keeps them in time order. When too many wait,
//! they overtake it, and it comes out late.

use std::collections::{BTreeMap, VecDeque};

use bytes::Bytes;
use rustc_hash::FxHashMap;

use crate::format::event::Events;
use crate::format::record::kind;
use crate::format::sample::RawSample;
use crate::format::time_order::{BOOKKEEPING_BYTES, EventRecord};

/// How much may wait in order, and again how much may wait after it was overtaken.
pub(crate) const MAX_HELD_BYTES: usize = 128 << 20;
/// A thread's last switch follows its EXIT record so soon that few others exit in between.
const EXITS_REMEMBERED: usize = 256;

/// A record, and what later records said of it.
pub(crate) struct Completed {
    pub(crate) timed: EventRecord,
    pub(crate) user_callchain: Option<Bytes>,
    pub(crate) nanoseconds_off_cpu: u64,
    /// The cookie of the user frames that it still waits for.
    awaited_callchain: Option<u64>,
    awaits_switch_in: bool,
}

impl Completed {
    fn is_waiting(&self) -> bool {
        self.awaited_callchain.is_some() || self.awaits_switch_in
    }

    fn size(&self) -> usize {
        self.timed.record.body.len() + BOOKKEEPING_BYTES
    }

    fn switch_in(&mut self, time: u64) {
        if std::mem::take(&mut self.awaits_switch_in) {
            self.nanoseconds_off_cpu = time.saturating_sub(self.timed.time);
        }
    }
}

/// Records by their order of arrival.
#[derive(Default)]
struct Queue {
    records: BTreeMap<u64, Completed>,
    bytes: usize,
}

impl Queue {
    fn insert(&mut self, number: u64, record: Completed) {
        self.bytes += record.size();
        self.records.insert(number, record);
    }

    fn remove(&mut self, number: u64) -> Option<Completed> {
        self.records.remove(&number).inspect(|record| self.bytes -= record.size())
    }

    fn first(&self) -> Option<(u64, &Completed)> {
        self.records.first_key_value().map(|(&number, record)| (number, record))
    }
}

#[derive(Default)]
pub(crate) struct Holdback {
    /// A record that had nothing to wait for, and so skips the queues. Nearly all do.
    passing: Option<Completed>,
    in_order: Queue,
    max_in_order_bytes: usize,
    overtaken: Queue,
    /// For each thread, the numbers of its samples that wait for user frames, and for its return.
    without_callchain: FxHashMap<i32, Vec<u64>>,
    off_cpu: FxHashMap<i32, Vec<u64>>,
    /// Each thread's latest user frames. A sample on its way out of the kernel comes after them.
    last_callchains: FxHashMap<i32, (u64, Bytes)>,
    /// The threads that will not come back after their next switch.
    exited: VecDeque<i32>,
    records_added: u64,
    latest_time: u64,
    has_ended: bool,
}

impl Holdback {
    pub(crate) fn new(max_in_order_bytes: usize) -> Self {
        Self { max_in_order_bytes, ..Self::default() }
    }

    /// Takes the next record in time order. [`pop`](Self::pop) must have given `None` before.
    pub(crate) fn add(&mut self, next: EventRecord, events: &Events) {
        self.records_added += 1;
        self.latest_time = self.latest_time.max(next.time);
        let mut record = Completed {
            timed: next,
            user_callchain: None,
            nanoseconds_off_cpu: 0,
            awaited_callchain: None,
            awaits_switch_in: false,
        };
        if record.timed.record.kind == kind::SAMPLE {
            self.note_what_it_lacks(&mut record, events);
        } else {
            self.complete_samples(&record.timed, events);
        }
        if self.in_order.records.is_empty() && !record.is_waiting() {
            self.passing = Some(record);
        } else {
            self.in_order.insert(self.records_added, record);
        }
    }

    /// Says that no more records will come, so that every sample goes as it is.
    pub(crate) fn end(&mut self) {
        self.has_ended = true;
    }

    /// The next record whose turn has come.
    pub(crate) fn pop(&mut self) -> Option<Completed> {
        if let Some(record) = self.passing.take() {
            return Some(record);
        }
        loop {
            if let Some((number, _)) = self.overtaken.first()
                && (self.has_ended || self.overtaken.bytes > MAX_HELD_BYTES)
            {
                return self.overtaken.remove(number).map(|record| self.give_up_on(record));
            }
            let (number, first) = self.in_order.first()?;
            if !first.is_waiting() || self.has_ended {
                return self.in_order.remove(number).map(|record| self.give_up_on(record));
            }
            if self.in_order.bytes <= self.max_in_order_bytes {
                return None;
            }
            let record = self.in_order.remove(number)?;
            self.overtaken.insert(number, record);
        }
    }

    /// A thread that is not back yet has been away at least until now.
    fn give_up_on(&self, mut record: Completed) -> Completed {
        record.switch_in(self.latest_time);
        record
    }

    fn note_what_it_lacks(&mut self, record: &mut Completed, events: &Events) -> Option<()> {
        let event = &events.list[record.timed.event?];
        let sample = RawSample::parse(event, &record.timed.record.body)?;
        let (tid, number) = (sample.tid, self.records_added);
        match (sample.deferred_cookie(), self.last_callchains.get(&tid)) {
            (Some(cookie), Some((last, frames))) if cookie == *last => {
                record.user_callchain = Some(frames.clone());
            }
            (Some(cookie), _) if !self.exited.contains(&tid) => {
                record.awaited_callchain = Some(cookie);
                self.without_callchain.entry(tid).or_default().push(number);
            }
            _ => {}
        }
        // Each CPU's idle task has the id 0, and is away exactly when something useful runs.
        if event.is_off_cpu() && tid > 0 && !self.exited.contains(&tid) {
            record.awaits_switch_in = true;
            self.off_cpu.entry(tid).or_default().push(number);
        }
        Some(())
    }

    fn complete_samples(&mut self, next: &EventRecord, events: &Events) -> Option<()> {
        let record = &next.record;
        let tid = || events.list[next.event?].tid_of(record);
        match record.kind {
            kind::CALLCHAIN_DEFERRED => {
                let (tid, callchain) = (tid()?, record.deferred_callchain()?);
                self.give_callchain(tid, Some(&callchain));
                self.last_callchains.insert(tid, callchain);
            }
            kind::SWITCH | kind::SWITCH_CPU_WIDE if record.is_switch_in() => {
                self.switch_in(tid()?, next.time);
            }
            kind::FORK => {
                let tid = record.task()?.tid;
                self.exited.retain(|&exited| exited != tid);
            }
            kind::EXIT => {
                let tid = record.task()?.tid;
                self.give_callchain(tid, None);
                self.switch_in(tid, next.time);
                self.last_callchains.remove(&tid);
                self.exited.truncate(EXITS_REMEMBERED);
                self.exited.push_front(tid);
            }
            _ => {}
        }
        Some(())
    }

    /// Ends the wait of all the thread's samples. Those with another cookie have lost their frames.
    fn give_callchain(&mut self, tid: i32, callchain: Option<&(u64, Bytes)>) {
        for number in self.without_callchain.remove(&tid).unwrap_or_default() {
            self.update(number, |sample| {
                let awaited = sample.awaited_callchain.take();
                let own = callchain.filter(|(cookie, _)| Some(*cookie) == awaited);
                sample.user_callchain = own.map(|(_, frames)| frames.clone());
            });
        }
    }

    fn switch_in(&mut self, tid: i32, time: u64) {
        let numbers = self.off_cpu.remove(&tid).unwrap_or_default();
        // If records were lost, several samples wait. Each event's next one shows that the thread
        // was back by then.
        let mut back_by = FxHashMap::default();
        for &number in numbers.iter().rev() {
            self.update(number, |sample| {
                sample.switch_in(
                    back_by.insert(sample.timed.event, sample.timed.time).unwrap_or(time),
                );
            });
        }
    }

    /// A sample that was overtaken goes back to the front, which it leaves again if it still waits.
    fn update(&mut self, number: u64, change: impl FnOnce(&mut Completed)) {
        if let Some(record) = self.overtaken.remove(number) {
            self.in_order.insert(number, record);
        }
        if let Some(record) = self.in_order.records.get_mut(&number) {
            change(record);
        }
    }
}
