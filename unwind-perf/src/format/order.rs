//! Reads the records of a recording's files in time order.

use super::event::Events;
use super::stream::RecordStream;
use super::time_order::{EventRecord, MAX_WAITING_BYTES, TimeOrder};
use crate::{Error, Warning};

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
        Ok(oldest.and_then(|(_, part)| part.order.pop_oldest()))
    }
}

/// The records of one file.
struct OrderedStream {
    stream: RecordStream,
    order: TimeOrder,
}

impl OrderedStream {
    fn new(stream: RecordStream, max_waiting_bytes: usize) -> Self {
        Self { stream, order: TimeOrder::new(max_waiting_bytes) }
    }

    /// Reads until the oldest waiting record may go, and gives its time.
    fn next_time(&mut self, events: &Events) -> Result<Option<u64>, Error> {
        while !self.order.is_oldest_due()
            && let Some(record) = self.stream.next()?
        {
            self.order.add(record, events);
        }
        Ok(self.order.oldest_time())
    }
}

#[cfg(test)]
mod tests {
    use super::super::event::{Event, field};
    use super::super::input::{Input, Storage};
    use super::super::record::kind;
    use super::super::time_order::BOOKKEEPING_BYTES;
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
