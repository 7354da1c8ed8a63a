//! Group sampling: one record holds a stack and the counters of several events.

use std::collections::VecDeque;

use rustc_hash::FxHashMap;

use crate::format::event::Events;
use crate::format::sample::RawSample;

/// One event's part in a sample's record.
#[derive(Clone, Copy)]
pub(crate) struct Share {
    pub(crate) event: usize,
    pub(crate) period: u64,
}

/// The last value of each counter, by its id and, if threads count apart, its thread.
#[derive(Default)]
pub(crate) struct Counters(FxHashMap<(u64, Option<i32>), u64>);

impl Counters {
    /// Adds a share for each counter that has changed since the last sample. A record without
    /// counters of known events is all that of `event`, which caused it.
    pub(crate) fn split(
        &mut self,
        sample: &RawSample<'_>,
        event: usize,
        events: &Events,
        shares: &mut VecDeque<Share>,
    ) {
        let thread = events.list[event].counts_by_thread().then_some(sample.tid);
        let mut has_counters = false;
        for (id, value) in sample.counters.iter() {
            let Some(event) = events.index_of_id(id) else { continue };
            has_counters = true;
            let last = self.0.insert((id, thread), value).unwrap_or(0);
            // A counter that has gone down is that of a new thread with an old one's id.
            let period = value.checked_sub(last).unwrap_or(value);
            if period > 0 {
                shares.push_back(Share { event, period });
            }
        }
        if !has_counters {
            shares.push_back(Share { event, period: sample.period });
        }
    }
}
