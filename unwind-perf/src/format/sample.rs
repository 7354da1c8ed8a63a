//! The body of a SAMPLE record.

use super::event::Event;
use super::event::field::*;
use crate::cursor::{Cursor, words};

/// Values from here on in a callchain say whose frames follow.
pub(crate) const FIRST_CONTEXT: u64 = -4095_i64 as u64;
pub(crate) const CONTEXT_KERNEL: u64 = -128_i64 as u64;
pub(crate) const CONTEXT_USER: u64 = -512_i64 as u64;
const CONTEXT_USER_DEFERRED: u64 = -640_i64 as u64;

const READ_TIMES: u64 = 0b11;
const READ_ID: u64 = 1 << 2;
const READ_GROUP: u64 = 1 << 3;
const READ_LOST: u64 = 1 << 4;
const BRANCH_HW_INDEX: u64 = 1 << 17;
const BRANCH_COUNTERS: u64 = 1 << 19;

/// How wide the sampled task's registers are.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub(crate) enum RegisterWidth {
    /// A kernel thread, or registers were not asked for.
    #[default]
    None,
    Bits32,
    Bits64,
}

#[derive(Clone, Copy, Default)]
pub(crate) struct RawSample<'a> {
    pub(crate) ip: Option<u64>,
    pub(crate) pid: i32,
    pub(crate) tid: i32,
    pub(crate) time: u64,
    pub(crate) cpu: Option<u32>,
    pub(crate) period: u64,
    pub(crate) counters: CounterValues<'a>,
    pub(crate) callchain: &'a [u8],
    pub(crate) register_width: RegisterWidth,
    pub(crate) registers: &'a [u8],
    pub(crate) stack: &'a [u8],
    /// The kernel filled all the room that it had for the stack.
    pub(crate) stack_is_full: bool,
}

impl<'a> RawSample<'a> {
    pub(crate) fn parse(event: &Event, body: &'a [u8]) -> Option<Self> {
        let mut body = Cursor::new(body);
        let mut word = |field| if event.has(field) { body.u64().map(Some) } else { Some(None) };
        word(IDENTIFIER)?;
        let ip = word(IP)?;
        let task = word(TID)?.unwrap_or(u64::MAX);
        let time = word(TIME)?.unwrap_or(0);
        for unused in [ADDR, ID, STREAM_ID] {
            word(unused)?;
        }
        let cpu = word(CPU)?.map(|cpu| cpu as u32);
        let period = word(PERIOD)?.unwrap_or(event.fixed_period());
        let (pid, tid) = (task as i32, (task >> 32) as i32);
        let mut sample = Self { ip, pid, tid, time, cpu, period, ..Self::default() };

        if event.has(READ) {
            sample.counters = CounterValues::parse(event, &mut body)?;
        }
        if event.has(CALLCHAIN) {
            let count = body.u64()?;
            sample.callchain = body.words(count)?;
        }
        if event.has(RAW) {
            let len = body.u32()?;
            body.take(len.into())?;
        }
        if event.has(BRANCH_STACK) {
            skip_branches(event, &mut body)?;
        }
        if event.has(REGS_USER) {
            sample.register_width = match body.u64()? {
                0 => RegisterWidth::None,
                1 => RegisterWidth::Bits32,
                2 => RegisterWidth::Bits64,
                _ => return None,
            };
            if sample.register_width != RegisterWidth::None {
                sample.registers = body.words(event.register_mask.count_ones().into())?;
            }
        }
        if event.has(STACK_USER) {
            let room = body.u64()?;
            if room != 0 {
                let mut copy = Cursor::new(body.take(room)?);
                sample.stack = copy.take(body.u64()?)?;
                sample.stack_is_full = copy.rest().is_empty();
            }
        }
        Some(sample)
    }

    /// If the user frames follow in a record of their own, the number by which that is known.
    pub(crate) fn deferred_cookie(&self) -> Option<u64> {
        let mut last_two = Cursor::new(self.callchain.last_chunk::<16>()?);
        (last_two.u64()? == CONTEXT_USER_DEFERRED).then(|| last_two.u64())?
    }
}

/// The counters that were read with a sample, as the modifier `:S` asks.
#[derive(Clone, Copy, Default)]
pub(crate) struct CounterValues<'a> {
    /// Empty unless the counters have ids, without which they cannot be told apart.
    entries: &'a [u8],
    entry_words: usize,
    /// The place of the id in an entry. The value comes first.
    id_word: usize,
}

impl<'a> CounterValues<'a> {
    fn parse(event: &Event, body: &mut Cursor<'a>) -> Option<Self> {
        let count_of = |bits: u64| (event.read_format & bits).count_ones() as usize;
        // A group has its times once, in front. A single counter has them after its value.
        let (count, own_times) = if count_of(READ_GROUP) == 1 {
            let count = body.u64()?;
            body.words(count_of(READ_TIMES) as u64)?;
            (count, 0)
        } else {
            (1, count_of(READ_TIMES))
        };
        let entry_words = 1 + own_times + count_of(READ_ID | READ_LOST);
        let entries = body.words(count.checked_mul(entry_words as u64)?)?;
        let entries = if count_of(READ_ID) == 1 { entries } else { &[] };
        Some(Self { entries, entry_words, id_word: 1 + own_times })
    }

    /// Each counter's id and value.
    pub(crate) fn iter(self) -> impl Iterator<Item = (u64, u64)> {
        let entries = self.entries.chunks_exact(8 * self.entry_words.max(1));
        entries
            .filter_map(move |entry| Some((words(entry).nth(self.id_word)?, words(entry).next()?)))
    }
}

fn skip_branches(event: &Event, body: &mut Cursor) -> Option<()> {
    let has = |bit: u64| u64::from(event.branch_format & bit != 0);
    let branches = body.u64()?;
    body.words(has(BRANCH_HW_INDEX))?;
    body.words(branches.checked_mul(3 + has(BRANCH_COUNTERS))?).map(drop)
}
