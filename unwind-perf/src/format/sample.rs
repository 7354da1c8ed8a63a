//! The body of a SAMPLE record.

use super::event::Event;
use super::event::field::*;
use crate::cursor::Cursor;

const READ_TIMES: u64 = 0b11;
const READ_ID_AND_LOST: u64 = 0b1_0100;
const READ_GROUP: u64 = 1 << 3;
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

#[derive(Default)]
pub(crate) struct RawSample<'a> {
    pub(crate) ip: Option<u64>,
    pub(crate) pid: i32,
    pub(crate) tid: i32,
    pub(crate) time: u64,
    pub(crate) cpu: Option<u32>,
    pub(crate) period: u64,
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
            skip_counters(event, &mut body)?;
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
}

fn skip_counters(event: &Event, body: &mut Cursor) -> Option<()> {
    let count_of = |bits: u64| u64::from((event.read_format & bits).count_ones());
    let counters = if event.read_format & READ_GROUP != 0 { body.u64()? } else { 1 };
    body.words(count_of(READ_TIMES))?;
    body.words(counters.checked_mul(1 + count_of(READ_ID_AND_LOST))?).map(drop)
}

fn skip_branches(event: &Event, body: &mut Cursor) -> Option<()> {
    let has = |bit: u64| u64::from(event.branch_format & bit != 0);
    let branches = body.u64()?;
    body.words(has(BRANCH_HW_INDEX))?;
    body.words(branches.checked_mul(3 + has(BRANCH_COUNTERS))?).map(drop)
}
