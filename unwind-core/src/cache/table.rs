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
    /// Where the last caller's entry was. It is only a guess, so it may be stale.
    last_caller: u16,
    rule: PackedRule,
}

impl Entry {
    pub(crate) const EMPTY: Self =
        Self { address: 0, tag: 0, last_caller: 0, rule: PackedRule::ROOT };
}

/// An entry in its place.
#[derive(Clone, Copy)]
pub(crate) struct EntryRef<'a>(&'a Cell<Entry>);

impl EntryRef<'_> {
    #[inline(always)]
    pub(crate) fn rule(self) -> PackedRule {
        self.0.get().rule
    }

    /// Whether its [`plan`] has any of these bits.
    #[inline(always)]
    pub(crate) fn has(self, bits: u8) -> bool {
        self.rule().has(bits)
    }

    #[inline]
    pub(crate) fn note_follows_call(self) {
        let mut entry = self.0.get();
        entry.rule.add_to_plan(plan::FOLLOWS_CALL);
        self.0.set(entry);
    }

    #[inline(always)]
    fn holds(self, address: u64, tag: u16) -> bool {
        self.0.get().address == address && self.0.get().tag == tag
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
    /// A power of two of them.
    sets: &'a [Cell<Set>],
    /// The place in the ring that is written next.
    next: &'a Cell<usize>,
    tag: u16,
}

impl<'a> Cache<'a> {
    #[inline]
    pub(crate) fn new(
        entries: &'a mut [Entry],
        sets: &'a mut [Set],
        next: &'a Cell<usize>,
        tag: u16,
    ) -> Self {
        let (entries, sets) = (Cell::from_mut(entries), Cell::from_mut(sets));
        Self { entries: entries.as_slice_of_cells(), sets: sets.as_slice_of_cells(), next, tag }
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
    fn entry_at(&self, place: u16) -> Option<EntryRef<'a>> {
        self.entries.get(usize::from(place)).map(EntryRef)
    }

    #[inline(always)]
    fn probe<A: Arch>(&self, address: u64, tag: u16) -> Option<(u16, EntryRef<'a>)> {
        let (set, fingerprint) = self.hash::<A>(address, tag)?;
        let place = set.get().find(fingerprint)?;
        let found = self.entry_at(place)?;
        found.holds(address, tag).then_some((place, found))
    }

    #[inline]
    pub(crate) fn get<A: Arch>(&self, at: &Cursor) -> Option<EntryRef<'a>> {
        let (address, tag) = self.key::<A>(at);
        Some(self.probe::<A>(address, tag)?.1)
    }

    /// The entry for a return address with its Thumb bit.
    #[inline(always)]
    pub(crate) fn caller<A: Arch>(&self, address: u64) -> Option<EntryRef<'a>> {
        Some(self.probe::<A>(address, self.tag)?.1)
    }

    /// The entry of `callee`'s last caller, if this return address with its Thumb bit is that again.
    ///
    /// It mostly is, and the processor then goes on to the next frame while it still waits for
    /// this one's return address.
    #[inline(always)]
    pub(crate) fn same_caller(&self, callee: EntryRef<'a>, address: u64) -> Option<EntryRef<'a>> {
        let place = usize::from(callee.0.get().last_caller);
        if place < self.entries.len() && EntryRef(&self.entries[place]).holds(address, self.tag) {
            return Some(EntryRef(&self.entries[place]));
        }
        None
    }

    /// As [`caller`](Self::caller), and it becomes `callee`'s last caller.
    #[inline(always)]
    pub(crate) fn other_caller<A: Arch>(
        &self,
        callee: EntryRef<'a>,
        address: u64,
    ) -> Option<EntryRef<'a>> {
        let found = self.probe::<A>(address, self.tag);
        // A caller that has no entry is about to get the next place.
        let last_caller = found.map_or(self.next.get() as u16, |(place, _)| place);
        callee.0.set(Entry { last_caller, ..callee.0.get() });
        Some(found?.1)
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
    ) -> Option<EntryRef<'a>> {
        let mut rule = match answer {
            Answer::Rule(rule) if is_for_indirect_calls => {
                PackedRule::new::<A>(rule).for_indirect_calls()
            }
            Answer::Rule(rule) => PackedRule::new::<A>(rule),
            _ => PackedRule::ROOT,
        };
        rule.add_to_plan(if at.follows_call { plan::FOLLOWS_CALL } else { 0 });
        let (address, tag) = self.key::<A>(at);
        let found = match self.probe::<A>(address, tag) {
            Some((_, found)) => found,
            None => self.make_room::<A>(address, tag)?,
        };
        found.0.set(Entry { address, tag, last_caller: 0, rule });
        Some(found)
    }

    /// Takes the oldest place of the ring.
    #[inline]
    fn make_room<A: Arch>(&self, address: u64, tag: u16) -> Option<EntryRef<'a>> {
        let place = self.next.get();
        self.next.set(if place + 1 < self.entries.len() { place + 1 } else { 0 });
        self.add_to_index::<A>(address, tag, place)?;
        self.entry_at(place as u16)
    }

    /// Takes the oldest way of the key's set for `place`.
    #[inline]
    fn add_to_index<A: Arch>(&self, address: u64, tag: u16, place: usize) -> Option<()> {
        let (set, fingerprint) = self.hash::<A>(address, tag)?;
        let Set { fingerprints, places } = set.get();
        let oldest_fingerprint = (fingerprints >> 48) as u16;
        // The oldest way's place may have gone to another key since.
        if oldest_fingerprint != 0
            && let Some(EntryRef(oldest)) = self.entry_at((places >> 48) as u16)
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
        let forget = |EntryRef(found)| {
            let entry = found.get();
            if entry.tag & !(TAG_STEP - 1) == self.tag && addresses.contains(&entry.address) {
                found.set(Entry::EMPTY);
            }
        };
        let positions =
            (range.end.saturating_sub(range.start) >> A::INSTRUCTION_SHIFT).saturating_add(2);
        if positions >= (self.entries.len() / WAYS) as u64 {
            return self.entries.iter().map(EntryRef).for_each(forget);
        }
        for position in 0..positions {
            let address = range.start.wrapping_add(position << A::INSTRUCTION_SHIFT);
            let Some((set, _)) = self.hash::<A>(address, self.tag) else { return };
            let places = [0, 16, 32, 48].map(|way| (set.get().places >> way) as u16);
            places.into_iter().filter_map(|place| self.entry_at(place)).for_each(forget);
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

    /// A stale entry that only `last_caller` leads to would outlive the unloading of its code.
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
            let mut entries = cache.entries.iter().map(EntryRef);
            assert!(!entries.any(|entry| entry.holds(gone, TAG_STEP)));
        }
    }
}
