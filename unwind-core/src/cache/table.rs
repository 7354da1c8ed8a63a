//! The rule cache: a ring of entries, and a four-way set-associative index of them.
//!
//! Entries lie in the order in which they were first met, so those of one stack share cache lines
//! and pages. Each also points to its last caller's, so most frames never touch the index.

use core::cell::Cell;
use core::ops::Range;

use crate::cache::packed_rule::PackedRule;
use crate::cache::plan;
use crate::unwinder::cursor::Cursor;
use crate::{Answer, Arch, FrameKind};

// The low bits of a tag. The rest name the address space and the chain.
const INSTRUCTION: u16 = 1;
const THUMB_UNKNOWN: u16 = 2;
/// The entry is for walks that check no addresses, so it does not vouch for its own.
const UNCHECKED: u16 = 4;
pub(crate) const TAG_STEP: u16 = 8;

/// An address that is known to be code, and what to do there.
#[derive(Clone, Copy, Debug)]
#[repr(align(32))]
pub(crate) struct Entry {
    /// With the Thumb bit.
    address: u64,
    /// Zero while the entry is empty.
    tag: u16,
    rule: PackedRule,
}

impl Entry {
    pub(crate) const EMPTY: Self = Self { address: 0, tag: 0, rule: PackedRule::ROOT };

    #[inline(always)]
    fn holds(self, address: u64, tag: u16) -> bool {
        self.address == address && self.tag == tag
    }
}

/// An entry in its place.
#[derive(Clone, Copy)]
pub(crate) struct EntryRef<'a> {
    cell: &'a Cell<Entry>,
    /// Where its last caller's entry was. That is only a guess, so it may be stale.
    last_caller: usize,
}

impl EntryRef<'_> {
    #[inline(always)]
    pub(crate) fn rule(self) -> PackedRule {
        self.cell.get().rule
    }

    /// Whether its [`plan`] has any of these bits.
    #[inline(always)]
    pub(crate) fn has(self, bits: u8) -> bool {
        self.rule().has(bits)
    }

    #[inline]
    pub(crate) fn note_follows_call(self) {
        let mut entry = self.cell.get();
        entry.rule.add_to_plan(plan::FOLLOWS_CALL);
        self.cell.set(entry);
    }
}

pub(crate) const WAYS: usize = 4;

/// One set of the index. Each of its four ways holds a place in the ring, and a fingerprint of 16
/// bits of that entry's key. The newest way is in the low bits. Every entry that is not empty is in
/// its set.
#[derive(Clone, Copy, Debug)]
pub(crate) struct Set {
    /// Zero in a way that was never used.
    fingerprints: u64,
    places: u64,
}

impl Set {
    pub(crate) const EMPTY: Self = Self { fingerprints: 0, places: 0 };

    /// The place of the newest way with this fingerprint. All four are compared at once.
    #[inline(always)]
    fn find(self, fingerprint: u16) -> Option<u16> {
        const EACH_WAY: u64 = 0x0001_0001_0001_0001;
        let differences = self.fingerprints ^ (u64::from(fingerprint) * EACH_WAY);
        let top_bits_of_matches =
            differences.wrapping_sub(EACH_WAY) & !differences & EACH_WAY << 15;
        (top_bits_of_matches != 0)
            .then(|| (self.places >> (top_bits_of_matches.trailing_zeros() & 48)) as u16)
    }
}

/// The cache as one walk sees it: the rules of one chain in one address space.
#[derive(Clone, Copy)]
pub(crate) struct Cache<'a> {
    entries: &'a [Cell<Entry>],
    /// For each entry, the place of its last caller's. Going from one to the next is what a warm walk
    /// waits for, and in an array of their own that takes one load and no arithmetic.
    last_callers: &'a [Cell<u16>],
    /// A power of two of them.
    sets: &'a [Cell<Set>],
    /// The place in the ring that is written next.
    next: &'a Cell<usize>,
    tag: u16,
}

#[inline]
fn cells<T>(values: &mut [T]) -> &[Cell<T>] {
    Cell::from_mut(values).as_slice_of_cells()
}

impl<'a> Cache<'a> {
    #[inline]
    pub(crate) fn new(
        entries: &'a mut [Entry],
        last_callers: &'a mut [u16],
        sets: &'a mut [Set],
        next: &'a Cell<usize>,
        tag: u16,
    ) -> Self {
        Self {
            entries: cells(entries),
            last_callers: cells(last_callers),
            sets: cells(sets),
            next,
            tag,
        }
    }

    /// The separate part of this cache that serves walks with or without checks on addresses.
    #[inline]
    pub(crate) fn with_checks(self, checks_code: bool) -> Self {
        Self { tag: self.tag & !UNCHECKED | if checks_code { 0 } else { UNCHECKED }, ..self }
    }

    /// A key's set and fingerprint. Every kind of frame at one instruction has the same set.
    #[inline(always)]
    fn hash<A: Arch>(&self, address: u64, tag: u16) -> Option<(&'a Cell<Set>, u16)> {
        let hash = (address >> A::INSTRUCTION_SHIFT).wrapping_mul(0x9e37_79b9_7f4a_7c15);
        let index = (hash >> 48) as usize ^ usize::from(tag / TAG_STEP);
        let fingerprint = (hash >> 32) as u16 ^ tag;
        Some((self.sets.get(index & self.sets.len().wrapping_sub(1))?, fingerprint | 1 << 15))
    }

    #[inline(always)]
    fn key<A: Arch>(&self, at: &Cursor) -> (u64, u16) {
        let kind = if at.kind == FrameKind::Instruction { INSTRUCTION } else { 0 };
        let thumb = if A::HAS_THUMB && at.thumb.is_none() { THUMB_UNKNOWN } else { 0 };
        (at.pc | u64::from(at.thumb == Some(true)), self.tag | kind | thumb)
    }

    #[inline(always)]
    fn entry_at(&self, place: usize) -> Option<EntryRef<'a>> {
        // With this, one check of the place serves both arrays.
        let last_callers = self.last_callers.get(..self.entries.len())?;
        let cell = self.entries.get(place)?;
        Some(EntryRef { cell, last_caller: last_callers.get(place)?.get().into() })
    }

    #[inline(always)]
    fn place_of(&self, entry: EntryRef<'a>) -> usize {
        entry.cell.as_ptr().addr().wrapping_sub(self.entries.as_ptr().addr()) / size_of::<Entry>()
    }

    /// The place of a key's entry.
    #[inline(always)]
    fn probe<A: Arch>(&self, address: u64, tag: u16) -> Option<usize> {
        let (set, fingerprint) = self.hash::<A>(address, tag)?;
        let place = usize::from(set.get().find(fingerprint)?);
        self.entries.get(place)?.get().holds(address, tag).then_some(place)
    }

    #[inline]
    pub(crate) fn get<A: Arch>(&self, at: &Cursor) -> Option<EntryRef<'a>> {
        let (address, tag) = self.key::<A>(at);
        self.entry_at(self.probe::<A>(address, tag)?)
    }

    /// As [`get`](Self::get), with no search if the entry is where the last call found one.
    #[inline(always)]
    pub(crate) fn get_again<A: Arch>(
        &self,
        at: &Cursor,
        last_place: &mut usize,
    ) -> Option<EntryRef<'a>> {
        let (address, tag) = self.key::<A>(at);
        self.entry_at(*last_place).filter(|entry| entry.cell.get().holds(address, tag)).or_else(
            || {
                *last_place = self.probe::<A>(address, tag)?;
                self.entry_at(*last_place)
            },
        )
    }

    /// The entry for a return address with its Thumb bit.
    #[inline(always)]
    pub(crate) fn caller<A: Arch>(&self, address: u64) -> Option<EntryRef<'a>> {
        self.entry_at(self.probe::<A>(address, self.tag)?)
    }

    /// The entry of `callee`'s last caller, if this return address with its Thumb bit is that again.
    ///
    /// It mostly is, and the processor then goes on to the next frame while it still waits for
    /// this one's return address.
    #[inline(always)]
    pub(crate) fn same_caller(&self, callee: EntryRef<'a>, address: u64) -> Option<EntryRef<'a>> {
        self.entry_at(callee.last_caller).filter(|entry| entry.cell.get().holds(address, self.tag))
    }

    /// As [`caller`](Self::caller), and it becomes `callee`'s last caller.
    #[inline(always)]
    pub(crate) fn other_caller<A: Arch>(
        &self,
        callee: EntryRef<'a>,
        address: u64,
    ) -> Option<EntryRef<'a>> {
        let place = self.probe::<A>(address, self.tag);
        // A caller that has no entry is about to get the next place.
        self.last_callers.get(self.place_of(callee))?.set(place.unwrap_or(self.next.get()) as u16);
        self.entry_at(place?)
    }

    /// The entry of `callee`'s caller, by its last one if that will do.
    #[inline(always)]
    pub(crate) fn caller_of<A: Arch>(
        &self,
        callee: EntryRef<'a>,
        address: u64,
    ) -> Option<EntryRef<'a>> {
        self.same_caller(callee, address).or_else(|| self.other_caller::<A>(callee, address))
    }

    /// Adds every entry to the index, which must be empty.
    #[cfg(feature = "alloc")]
    pub(crate) fn reindex<A: Arch>(&self) {
        for (place, entry) in self.entries.iter().map(Cell::get).enumerate() {
            if entry.tag != 0 {
                self.add_to_index::<A>(entry.address, entry.tag, place);
            }
        }
    }

    /// Stores a rule or a root. The address must be code.
    #[inline]
    pub(crate) fn insert<A: Arch>(
        &self,
        at: &Cursor,
        answer: &Answer,
        is_for_indirect_calls: bool,
    ) {
        let mut rule = match answer {
            Answer::Rule(rule) if is_for_indirect_calls => {
                PackedRule::new::<A>(rule).for_indirect_calls()
            }
            Answer::Rule(rule) => PackedRule::new::<A>(rule),
            _ => PackedRule::ROOT,
        };
        rule.add_to_plan(if at.follows_call { plan::FOLLOWS_CALL } else { 0 });
        let (address, tag) = self.key::<A>(at);
        let place = self.probe::<A>(address, tag).or_else(|| self.make_room::<A>(address, tag));
        if let Some(cell) = place.and_then(|place| self.entries.get(place)) {
            cell.set(Entry { address, tag, rule });
        }
    }

    /// Takes the oldest place of the ring.
    #[inline]
    fn make_room<A: Arch>(&self, address: u64, tag: u16) -> Option<usize> {
        let place = self.next.get();
        self.next.set(if place + 1 < self.entries.len() { place + 1 } else { 0 });
        self.add_to_index::<A>(address, tag, place)?;
        Some(place)
    }

    /// Takes the oldest way of the key's set for `place`.
    #[inline]
    fn add_to_index<A: Arch>(&self, address: u64, tag: u16, place: usize) -> Option<()> {
        let (set, fingerprint) = self.hash::<A>(address, tag)?;
        let Set { fingerprints, places } = set.get();
        let oldest_fingerprint = (fingerprints >> 48) as u16;
        // The oldest way's place may have gone to another key since.
        if oldest_fingerprint != 0
            && let Some(oldest) = self.entries.get((places >> 48) as usize)
            && self.hash::<A>(oldest.get().address, oldest.get().tag)?.1 == oldest_fingerprint
        {
            oldest.set(Entry::EMPTY);
        }
        set.set(Set {
            fingerprints: fingerprints << 16 | u64::from(fingerprint),
            places: places << 16 | place as u64,
        });
        Some(())
    }

    /// Drops the rules for some addresses.
    pub(crate) fn forget<A: Arch>(&self, range: Range<u64>) {
        // A return address at the very end still belongs to the range, Thumb bit and all.
        let addresses = range.start..=range.end | 1;
        let forget = |found: &Cell<Entry>| {
            let entry = found.get();
            if entry.tag & !(TAG_STEP - 1) == self.tag && addresses.contains(&entry.address) {
                found.set(Entry::EMPTY);
            }
        };
        let positions =
            (range.end.saturating_sub(range.start) >> A::INSTRUCTION_SHIFT).saturating_add(2);
        if positions >= (self.entries.len() / WAYS) as u64 {
            return self.entries.iter().for_each(forget);
        }
        for position in 0..positions {
            let address = range.start.wrapping_add(position << A::INSTRUCTION_SHIFT);
            let Some((set, _)) = self.hash::<A>(address, self.tag) else { return };
            let places = [0, 16, 32, 48].map(|way| (set.get().places >> way) as u16);
            places
                .into_iter()
                .filter_map(|place| self.entries.get(usize::from(place)))
                .for_each(forget);
        }
    }
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::cache::store::Store;
    use crate::{Registers, StackSlice, X86_64};

    fn at(address: u64) -> Cursor {
        Cursor::start(&Registers::<X86_64>::at_return(address, 0), &StackSlice::new(0, &[]))
    }

    #[test]
    fn two_entries_fill_a_cache_line() {
        assert_eq!(size_of::<Entry>(), 32);
    }

    /// A stale entry that only `last_callers` leads to would outlive the unloading of its code.
    #[test]
    fn forgetting_reaches_every_entry_after_any_evictions() {
        let mut store = Store::inline();
        let (cache, _) = store.open::<X86_64>(TAG_STEP);
        let address = |index: u64| 0x1000 + index * index % 997;
        for index in 0..2000 {
            cache.insert::<X86_64>(&at(address(index)), &Answer::Root, false);
            assert!(cache.get::<X86_64>(&at(address(index))).is_some());
            let gone = address(index.saturating_sub(index % 50));
            cache.forget::<X86_64>(gone..gone + 1);
            assert!(!cache.entries.iter().any(|entry| entry.get().holds(gone, TAG_STEP)));
        }
    }
}
