//! Puts records in time order.
//!
//! perf drains each CPU's buffer in turn and then writes FINISHED_ROUND. A record can still be
//! older than one of the round before its own, but not than one of the round before that.

use std::collections::BTreeMap;

use super::event::Events;
use super::record::{Record, kind};
use super::stream::RecordStream;
use crate::{Error, Warning};

/// How much may wait for its turn. Beyond it the oldest record goes, whatever may follow.
const MAX_WAITING_BYTES: usize = 512 << 20;
const BOOKKEEPING_BYTES: usize = 192;

pub(crate) struct EventRecord {
    pub(crate) record: Record,
    /// `None` if the record names an event that the header lacks.
    pub(crate) event: Option<usize>,
}

/// Merges the files of a recording: one, or one a thread after `perf record --threads`.
pub(crate) struct OrderedRecords {
    parts: Vec<OrderedStream>,
}

impl OrderedRecords {
    pub(crate) fn new(streams: Vec<RecordStream>) -> Self {
        let budget = MAX_WAITING_BYTES / streams.len().max(1);
        Self {
            parts: streams.into_iter().map(|stream| OrderedStream::new(stream, budget)).collect(),
        }
    }

    pub(crate) fn bytes_read(&self) -> u64 {
        self.parts.iter().map(|part| part.stream.position()).fold(0, u64::saturating_add)
    }

    pub(crate) fn take_damage(&mut self) -> Option<Warning> {
        self.parts.iter_mut().find_map(|part| part.stream.take_damage())
    }

    pub(crate) fn next(&mut self, events: &Events) -> Result<Option<EventRecord>, Error> {
        let mut oldest: Option<(u64, &mut OrderedStream)> = None;
        for part in &mut self.parts {
            if let Some(time) = part.next_time(events)?
                && oldest.as_ref().is_none_or(|(oldest, _)| time < *oldest)
            {
                oldest = Some((time, part));
            }
        }
        Ok(oldest.and_then(|(_, part)| part.pop()))
    }
}

struct OrderedStream {
    stream: RecordStream,
    /// By time, then by place in the file.
    waiting: BTreeMap<(u64, u64), EventRecord>,
    waiting_bytes: usize,
    budget: usize,
    records_read: u64,
    last_time: u64,
    newest: u64,
    newest_of_last_round: u64,
    safe_until: u64,
}

impl OrderedStream {
    fn new(stream: RecordStream, budget: usize) -> Self {
        Self {
            stream,
            waiting: BTreeMap::new(),
            waiting_bytes: 0,
            budget,
            records_read: 0,
            last_time: 0,
            newest: 0,
            newest_of_last_round: 0,
            safe_until: 0,
        }
    }

    /// Reads until the oldest waiting record is safe to release.
    fn next_time(&mut self, events: &Events) -> Result<Option<u64>, Error> {
        loop {
            let oldest = self.waiting.first_key_value().map(|(&(time, _), _)| time);
            if oldest.is_some_and(|time| time <= self.safe_until)
                || self.waiting_bytes > self.budget
            {
                return Ok(oldest);
            }
            match self.stream.next()? {
                Some(record) => self.add(record, events),
                None => return Ok(oldest),
            }
        }
    }

    fn add(&mut self, record: Record, events: &Events) {
        let (event, time) = match record.kind {
            kind::FINISHED_ROUND => {
                self.safe_until = std::mem::replace(&mut self.newest_of_last_round, self.newest);
                return;
            }
            kind::BUILD_ID => (None, 0),
            other if other >= kind::FIRST_SYNTHETIC => return,
            _ => {
                let event = events.index_of(&record);
                let time = event.and_then(|index| events.list[index].time_of(&record));
                // A record without a time stays behind its neighbour.
                self.last_time = time.filter(|&time| time != u64::MAX).unwrap_or(self.last_time);
                (event, self.last_time)
            }
        };
        self.newest = self.newest.max(time);
        self.records_read += 1;
        self.waiting_bytes += record.body.len() + BOOKKEEPING_BYTES;
        self.waiting.insert((time, self.records_read), EventRecord { record, event });
    }

    fn pop(&mut self) -> Option<EventRecord> {
        let (_, next) = self.waiting.pop_first()?;
        self.waiting_bytes -= next.record.body.len() + BOOKKEEPING_BYTES;
        Some(next)
    }
}

#[cfg(test)]
mod tests {
    use super::super::event::{Event, field};
    use super::super::input::{Input, Storage};
    use super::*;

    /// The order in which samples of these times come out, if `room` of them may wait.
    fn released(times: &[u64], room: usize) -> Vec<u64> {
        let mut attr = [0; 64];
        attr[24] = field::TIME as u8;
        let mut events = Events::default();
        events.add(Event::parse(&attr).unwrap().0, &[]).unwrap();
        let words = times.iter().flat_map(|&time| [16 << 48 | u64::from(kind::SAMPLE), time]);
        let bytes = Storage::Memory(words.flat_map(u64::to_le_bytes).collect());
        let stream = RecordStream::new(Input::stored(bytes, 0..u64::MAX));
        let parts = vec![OrderedStream::new(stream, room * (8 + BOOKKEEPING_BYTES))];
        let mut records = OrderedRecords { parts };
        std::iter::from_fn(|| events.list[0].time_of(&records.next(&events).unwrap()?.record))
            .collect()
    }

    #[test]
    fn past_the_budget_the_oldest_goes_and_nothing_is_lost() {
        assert_eq!(released(&[4, 3, 2, 1], 3), [1, 2, 3, 4]);
        assert_eq!(released(&[4, 3, 2, 1], 2), [2, 1, 3, 4]);
    }
}
