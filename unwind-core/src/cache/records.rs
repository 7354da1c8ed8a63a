//! A shortcut past the cache for frames that keep a standard frame record.
//!
//! Their rules are all alike, so one word can say of a return address all that the warm loop needs.
//! The loop then waits only for the stack, as a bare frame-pointer loop does.

use core::cell::Cell;

use crate::Rule;
use crate::cache::frame_word::Facts;
use crate::cache::plan;

const INDEX_BITS: u32 = 11;
pub(crate) const WORDS: usize = 1 << INDEX_BITS;

// A word is `address ^ record`, and a record is these flags over the rule's traits. Two addresses
// with one index differ above those bits.
const UNCHECKED: u64 = 1 << 8;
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
    pub(crate) fn of(cached: &Rule) -> Self {
        let flag = |bit, flag| if cached.has(bit) { flag } else { 0 };
        let flags = flag(plan::FOLLOWS_CALL, UNCHECKED) ^ UNCHECKED;
        Self(flags | flag(plan::NEEDS_CALL, NEEDS_CALL) | Facts::new(cached.facts().traits()).0)
    }

    /// Those of the frame that the rule finds.
    #[inline(always)]
    pub(crate) fn facts(self) -> Facts {
        Facts(self.0)
    }

    #[inline(always)]
    pub(crate) fn needs_call(self) -> bool {
        self.0 & NEEDS_CALL != 0
    }

    /// What ends a run of frames that starts with this one. Within the run, either every address
    /// follows a call or no rule needs that.
    #[inline(always)]
    pub(crate) fn refusal(self) -> Refusal {
        Refusal(!0xff ^ if self.needs_call() { NEEDS_CALL } else { UNCHECKED })
    }
}

#[derive(Clone, Copy)]
pub(crate) struct Refusal(u64);

impl Records<'_> {
    #[inline(always)]
    fn word(&self, address: u64) -> &Cell<u64> {
        &self.0[(address ^ address >> INDEX_BITS) as usize % WORDS]
    }

    #[inline(always)]
    pub(crate) fn get(&self, address: u64, refusal: Refusal) -> Option<Record> {
        let record = self.word(address).get() ^ address;
        (record & refusal.0 == 0).then_some(Record(record))
    }

    #[inline(always)]
    pub(crate) fn insert(&self, address: u64, record: Record) {
        self.word(address).set(address ^ record.0);
    }
}
