//! Puts the records of several ring buffers in time order.
//!
//! The kernel writes one buffer for each CPU, and a reader drains them in turn; one pass over all
//! of them is a round. A record can still be older than one of the round before its own, but not
//! than one of the round before that. So records wait here until two rounds have ended.

use std::collections::BTreeMap;

use super::event::Events;
use super::record::{Record, kind};

/// How much may wait for its turn. Beyond it the oldest record goes, whatever may follow.
pub(crate) const MAX_WAITING_BYTES: usize = 512 << 20;
/// About how much memory a waiting record takes, besides its body.
pub(crate) const BOOKKEEPING_BYTES: usize = 192;

pub(crate) struct EventRecord {
    pub(crate) record: Record,
    /// The index of its event, or `None` if it names one that is not known.
    pub(crate) event: Option<usize>,
    pub(crate) time: u64,
}

#[derive(Default)]
pub(crate) struct TimeOrder {
    /// By time, then by order of arrival.
    waiting: BTreeMap<(u64, u64), EventRecord>,
    waiting_bytes: usize,
    max_waiting_bytes: usize,
    records_added: u64,
    last_time: u64,
    newest: u64,
    newest_of_last_round: u64,
    /// No record that is still to come can be older than this.
    safe_until: u64,
}

impl TimeOrder {
    pub(crate) fn new(max_waiting_bytes: usize) -> Self {
        Self { max_waiting_bytes, ..Self::default() }
    }

    pub(crate) fn add(&mut self, record: Record, events: &Events) {
        let (event, time) = match record.kind {
            kind::FINISHED_ROUND => return self.end_round(),
            kind::BUILD_ID => (None, 0),
            other if other >= kind::FIRST_SYNTHETIC => return,
            _ => {
                let event = events.index_of(&record);
                let time = event.and_then(|index| events.list[index].time_of(&record));
                // A record without a time takes that of the one before, and so stays behind it.
                self.last_time = time.filter(|&time| time != u64::MAX).unwrap_or(self.last_time);
                (event, self.last_time)
            }
        };
        self.newest = self.newest.max(time);
        self.records_added += 1;
        self.waiting_bytes += record.body.len() + BOOKKEEPING_BYTES;
        self.waiting.insert((time, self.records_added), EventRecord { record, event, time });
    }

    pub(crate) fn end_round(&mut self) {
        self.safe_until = std::mem::replace(&mut self.newest_of_last_round, self.newest);
    }

    pub(crate) fn oldest_time(&self) -> Option<u64> {
        self.waiting.first_key_value().map(|(&(time, _), _)| time)
    }

    /// Whether the oldest record should go now, without waiting for more to be added.
    pub(crate) fn is_oldest_due(&self) -> bool {
        self.oldest_time().is_some_and(|time| time <= self.safe_until)
            || self.waiting_bytes > self.max_waiting_bytes
    }

    pub(crate) fn pop_oldest(&mut self) -> Option<EventRecord> {
        let (_, oldest) = self.waiting.pop_first()?;
        self.waiting_bytes -= oldest.record.body.len() + BOOKKEEPING_BYTES;
        Some(oldest)
    }
}
