//! A shortcut past the cache for frames that keep a standard frame record.
//!
//! Their rules are all alike, so one word can say of a return address all that the fast walk needs.
//! The loop then waits only for the stack, as a bare frame-pointer loop does.

use core::cell::Cell;

use crate::cache::frame_word::FrameWord;
use crate::cache::packed_rule::PackedRule;
use crate::cache::plan;

const INDEX_BITS: u32 = 11;
pub(crate) const WORDS: usize = 1 << INDEX_BITS;

// A record is these flags above the low byte of the frame's word, and the table holds
// `address ^ record`. To XOR that with the same address gives the record back. Any other address
// with the same index differs above the index's bits, and so leaves some of those set.
const MAY_LACK_CALL: u64 = 1 << 8;
const NEEDS_CALL: u64 = 1 << 9;
#[cfg(feature = "alloc")]
const EMPTY: u64 = 1 << 10;

/// Words that hold no address.
#[cfg(feature = "alloc")]
pub(crate) fn empty() -> impl Iterator<Item = u64> {
    (0..WORDS as u64).map(|address| address ^ EMPTY)
}

/// Return addresses under one chain, in one version of one address space.
#[derive(Clone, Copy)]
pub(crate) struct Records<'a>(pub(crate) &'a [Cell<u64>; WORDS]);

/// What is known of an address whose rule is that of a record.
#[derive(Clone, Copy)]
pub(crate) struct Record(u64);

impl Record {
    #[inline(always)]
    pub(crate) fn of(cached: &PackedRule) -> Self {
        let flag = |bit, flag| if cached.has(bit) { flag } else { 0 };
        let flags = flag(plan::FOLLOWS_CALL, MAY_LACK_CALL) ^ MAY_LACK_CALL;
        Self(flags | flag(plan::NEEDS_CALL, NEEDS_CALL) | cached.frame_word().0 & 0xff)
    }

    /// The word of the frame that the rule finds.
    #[inline(always)]
    pub(crate) fn frame_word(self) -> FrameWord {
        FrameWord(self.0)
    }

    #[inline(always)]
    pub(crate) fn needs_call(self) -> bool {
        self.0 & NEEDS_CALL != 0
    }

    /// The bits that end a run of frames that starts with this one. Within the run, either every
    /// address is known to follow a call or no rule needs that, so no frame needs a test of its own.
    #[inline(always)]
    pub(crate) fn stop_bits(self) -> StopBits {
        StopBits(!0xff ^ if self.needs_call() { NEEDS_CALL } else { MAY_LACK_CALL })
    }
}

/// A word of the table that has any of these bits is another address's, or unfit for the run.
#[derive(Clone, Copy)]
pub(crate) struct StopBits(u64);

impl Records<'_> {
    #[inline(always)]
    fn word(&self, address: u64) -> &Cell<u64> {
        &self.0[(address ^ address >> INDEX_BITS) as usize % WORDS]
    }

    #[inline(always)]
    pub(crate) fn get(&self, address: u64, stop_bits: StopBits) -> Option<Record> {
        let record = self.word(address).get() ^ address;
        (record & stop_bits.0 == 0).then_some(Record(record))
    }

    #[inline(always)]
    pub(crate) fn insert(&self, address: u64, record: Record) {
        self.word(address).set(address ^ record.0);
    }
}
