//! The events that were sampled, each of which fixes the layout of its records.

use std::collections::HashMap;

use super::record::{Record, kind};
use crate::cursor::{Cursor, words};

/// Bits of `sample_type`.
pub(super) mod field {
    pub(crate) const IP: u64 = 1 << 0;
    pub(crate) const TID: u64 = 1 << 1;
    pub(crate) const TIME: u64 = 1 << 2;
    pub(crate) const ADDR: u64 = 1 << 3;
    pub(crate) const READ: u64 = 1 << 4;
    pub(crate) const CALLCHAIN: u64 = 1 << 5;
    pub(crate) const ID: u64 = 1 << 6;
    pub(crate) const CPU: u64 = 1 << 7;
    pub(crate) const PERIOD: u64 = 1 << 8;
    pub(crate) const STREAM_ID: u64 = 1 << 9;
    pub(crate) const RAW: u64 = 1 << 10;
    pub(crate) const BRANCH_STACK: u64 = 1 << 11;
    pub(crate) const REGS_USER: u64 = 1 << 12;
    pub(crate) const STACK_USER: u64 = 1 << 13;
    pub(crate) const IDENTIFIER: u64 = 1 << 16;
}
use field::*;

const INHERIT: u64 = 1 << 1;
const EXCLUDE_USER: u64 = 1 << 4;
const EXCLUDE_KERNEL: u64 = 1 << 5;
const FREQUENCY: u64 = 1 << 10;
const SAMPLE_ID_ALL: u64 = 1 << 18;
const USE_CLOCKID: u64 = 1 << 25;
const SWITCH_RECORDS: u64 = 1 << 26;
const CLOCK_MONOTONIC: u64 = 1;
const TYPE_HARDWARE: u32 = 0;
const TYPE_SOFTWARE: u32 = 1;
const SOFTWARE_CONTEXT_SWITCHES: u64 = 3;
const SOFTWARE_DUMMY: u64 = 9;
const BRANCH_CALL_STACK: u64 = 1 << 11;
/// The default of `kernel.perf_event_max_stack`.
const DEFAULT_MAX_FRAMES: u16 = 127;
const OLDEST_ATTR_LEN: u32 = 64;
const MAX_EVENTS: usize = 1 << 16;
const MAX_EVENT_IDS: usize = 1 << 22;

/// Something that perf counted and took samples on, such as `cycles` or `cpu-clock`.
#[derive(Clone, Debug)]
pub struct Event {
    pub(super) name: String,
    kind: u32,
    config: u64,
    period_or_frequency: u64,
    flags: u64,
    clock: u64,
    stack_size: u32,
    is_off_cpu: bool,
    /// The most frames that the kernel puts in a callchain.
    pub(crate) max_frames: u16,
    pub(super) fields: u64,
    pub(super) read_format: u64,
    pub(super) branch_format: u64,
    pub(crate) register_mask: u64,
}

impl Event {
    /// The name as perf prints it, with its modifiers: `cpu-clock:u`.
    pub fn name(&self) -> &str {
        &self.name
    }

    /// Whether a sample's period is in nanoseconds, rather than a count of occurrences.
    pub fn counts_nanoseconds(&self) -> bool {
        self.is_off_cpu || (self.kind == TYPE_SOFTWARE && self.config <= 1)
    }

    /// Whether it samples threads as they leave the CPU: `sched:sched_switch` or `context-switches`.
    pub fn is_context_switch(&self) -> bool {
        (self.kind, self.config) == (TYPE_SOFTWARE, SOFTWARE_CONTEXT_SWITCHES)
            || self
                .name
                .strip_prefix("sched:sched_switch")
                .is_some_and(|modifiers| modifiers.is_empty() || modifiers.starts_with([':', '/']))
    }

    /// Whether a sample's period is the time for which its thread then stayed off the CPU. That is
    /// so for [context switches](Self::is_context_switch) recorded with `--switch-events`.
    pub fn is_off_cpu(&self) -> bool {
        self.is_off_cpu
    }

    /// Whether it has the kernel report every switch of threads, as `--switch-events` asks.
    pub fn records_switches(&self) -> bool {
        self.flags & SWITCH_RECORDS != 0
    }

    /// Whether its times are on the clock that jitdumps use, as `perf record -k mono` asks.
    pub fn uses_monotonic_clock(&self) -> bool {
        self.flags & USE_CLOCKID != 0 && self.clock == CLOCK_MONOTONIC
    }

    /// How many bytes of stack perf was asked to copy; `None` unless `--call-graph dwarf` was used.
    pub fn stack_size(&self) -> Option<u32> {
        self.has(STACK_USER).then_some(self.stack_size)
    }

    /// Reads a `perf_event_attr`, and returns the bytes after it.
    pub(crate) fn parse(bytes: &[u8]) -> Option<(Self, &[u8])> {
        let len = Cursor::at(bytes, 4).u32()?.max(OLDEST_ATTR_LEN);
        let (attr, rest) = bytes.split_at_checked(len as usize)?;
        // Fields that an older perf lacks are zero.
        let word = |offset| Cursor::at(attr, offset).u64().unwrap_or(0);
        let mut event = Self {
            name: String::new(),
            kind: word(0) as u32,
            config: word(8),
            period_or_frequency: word(16),
            fields: word(24),
            read_format: word(32),
            flags: word(40),
            branch_format: word(72),
            register_mask: word(80),
            stack_size: word(88) as u32,
            clock: word(88) >> 32,
            is_off_cpu: false,
            max_frames: match (word(104) >> 32) as u16 {
                0 => DEFAULT_MAX_FRAMES,
                asked => asked,
            },
        };
        event.name = event.generic_name();
        Some((event, rest))
    }

    /// For recordings that have lost the trailer with the names.
    fn generic_name(&self) -> String {
        let names: &[&str] = match self.kind {
            TYPE_HARDWARE => &[
                "cycles",
                "instructions",
                "cache-references",
                "cache-misses",
                "branches",
                "branch-misses",
            ],
            TYPE_SOFTWARE => {
                &["cpu-clock", "task-clock", "page-faults", "context-switches", "cpu-migrations"]
            }
            _ => &[],
        };
        let modifier = match self.flags & (EXCLUDE_USER | EXCLUDE_KERNEL) {
            EXCLUDE_KERNEL => ":u",
            EXCLUDE_USER => ":k",
            _ => "",
        };
        // On a hybrid CPU, the upper half of a hardware event's number says which cores count it.
        let (cores, number) = (self.config >> 32, self.config as u32);
        match (names.get(number as usize), cores) {
            (Some(name), 0) => format!("{name}{modifier}"),
            (Some(name), _) => format!("pmu{cores}/{name}{modifier}/"),
            (None, _) => format!("event-{}-{:#x}{modifier}", self.kind, self.config),
        }
    }

    pub(super) fn has(&self, field: u64) -> bool {
        self.fields & field != 0
    }

    fn len_of(&self, fields: u64) -> usize {
        8 * (self.fields & fields).count_ones() as usize
    }

    pub(super) fn fixed_period(&self) -> u64 {
        if self.flags & FREQUENCY == 0 { self.period_or_frequency.max(1) } else { 1 }
    }

    pub(crate) fn has_call_graph(&self) -> bool {
        let is_dummy = self.kind == TYPE_SOFTWARE && self.config == SOFTWARE_DUMMY;
        !is_dummy && self.has(CALLCHAIN | STACK_USER)
    }

    pub(crate) fn uses_branch_records(&self) -> bool {
        self.has(BRANCH_STACK) && self.branch_format & BRANCH_CALL_STACK != 0
    }

    /// Whether each thread that inherits it has a counter of its own, under the same id.
    pub(crate) fn counts_by_thread(&self) -> bool {
        self.flags & INHERIT != 0
    }

    /// Reads a field that follows `before` in a sample, and precedes `after` in any other record.
    fn common_field(&self, record: &Record, before: u64, after: u64) -> Option<u64> {
        let offset = match record.kind {
            kind::SAMPLE => self.len_of(before),
            _ if self.flags & SAMPLE_ID_ALL == 0 => return None,
            _ => record.body.len().checked_sub(8 + self.len_of(after))?,
        };
        Cursor::at(&record.body, offset).u64()
    }

    /// The thread of a record that is not a sample.
    pub(crate) fn tid_of(&self, record: &Record) -> Option<i32> {
        let task =
            self.common_field(record, IDENTIFIER | IP, TIME | ID | STREAM_ID | CPU | IDENTIFIER);
        task.filter(|_| self.has(TID)).map(|task| (task >> 32) as i32)
    }

    pub(super) fn time_of(&self, record: &Record) -> Option<u64> {
        let time =
            self.common_field(record, IDENTIFIER | IP | TID, ID | STREAM_ID | CPU | IDENTIFIER);
        time.filter(|_| self.has(TIME))
    }

    fn id_of(&self, record: &Record) -> Option<u64> {
        if self.has(IDENTIFIER) {
            return self.common_field(record, 0, 0);
        }
        self.common_field(record, IP | TID | TIME | ADDR, STREAM_ID | CPU).filter(|_| self.has(ID))
    }
}

#[derive(Default)]
pub(crate) struct Events {
    pub(crate) list: Vec<Event>,
    index_by_id: HashMap<u64, usize>,
}

impl Events {
    pub(crate) fn add(&mut self, event: Event, ids: &[u8]) -> Result<(), &'static str> {
        if self.list.len() == MAX_EVENTS || self.index_by_id.len() + ids.len() / 8 > MAX_EVENT_IDS {
            return Err("it lists more than the limit of 65,536 events or 4,194,304 ids");
        }
        self.index_by_id.extend(words(ids).map(|id| (id, self.list.len())));
        self.list.push(event);
        Ok(())
    }

    /// Works out which events weigh time off the CPU. Call it once their names are known.
    pub(crate) fn mark_off_cpu(&mut self) {
        let has_switch_records = self.list.iter().any(Event::records_switches);
        for event in &mut self.list {
            // A group's member is only read when its leader is sampled, which is at no switch.
            let has_own_samples = event.period_or_frequency != 0 || !event.has(READ);
            event.is_off_cpu = has_switch_records && has_own_samples && event.is_context_switch();
        }
    }

    pub(crate) fn index_of_id(&self, id: u64) -> Option<usize> {
        self.index_by_id.get(&id).copied()
    }

    /// perf gives all events' ids one position, so the first event can read any of them.
    pub(super) fn index_of(&self, record: &Record) -> Option<usize> {
        match self.list.as_slice() {
            [] => None,
            [_] => Some(0),
            [first, ..] => match first.id_of(record) {
                None | Some(0) => Some(0),
                Some(id) => self.index_of_id(id).or((record.kind != kind::SAMPLE).then_some(0)),
            },
        }
    }
}
