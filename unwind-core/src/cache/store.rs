//! The memory of a rule cache.

use core::cell::Cell;

#[cfg(feature = "alloc")]
use alloc::vec::Vec;

use crate::Arch;
use crate::cache::records::Records;
use crate::cache::table::{Cache, Entry, Set, WAYS};

const INLINE_ENTRIES: usize = 64;

pub(crate) struct Store {
    entries: [Entry; INLINE_ENTRIES],
    last_callers: [u16; INLINE_ENTRIES],
    sets: [Set; INLINE_ENTRIES / WAYS],
    /// Used instead, if it is there.
    #[cfg(feature = "alloc")]
    heap: Option<Heap>,
    next: usize,
}

/// Its parts grow only within their capacities, so pages that are not needed are never touched.
#[cfg(feature = "alloc")]
struct Heap {
    entries: Vec<Entry>,
    last_callers: Vec<u16>,
    sets: Vec<Set>,
    /// Empty until walks have shown that it will last long enough to be worth filling.
    records: Vec<u64>,
    most_entries: usize,
    /// How many walks in a row have had one owner and version, until there are `records`.
    steady_walks: u8,
}

impl Store {
    pub(crate) fn inline() -> Self {
        Self {
            entries: [Entry::EMPTY; INLINE_ENTRIES],
            last_callers: [0; INLINE_ENTRIES],
            sets: [Set::EMPTY; INLINE_ENTRIES / WAYS],
            #[cfg(feature = "alloc")]
            heap: None,
            next: 0,
        }
    }

    #[cfg(feature = "alloc")]
    pub(crate) fn with_capacity(rules: usize) -> Self {
        let most_entries = rules.min(1 << u16::BITS);
        let has_records = most_entries >= crate::cache::records::WORDS;
        let heap = (most_entries > INLINE_ENTRIES).then(|| Heap {
            entries: Vec::with_capacity(most_entries),
            last_callers: Vec::with_capacity(most_entries),
            sets: Vec::with_capacity(Heap::most_sets(most_entries)),
            records: Vec::with_capacity(if has_records { crate::cache::records::WORDS } else { 0 }),
            most_entries,
            steady_walks: 0,
        });
        Self { heap, ..Self::inline() }
    }

    /// The rules of the owner that has this tag.
    #[inline]
    #[cfg_attr(not(feature = "alloc"), expect(clippy::extra_unused_type_parameters))]
    pub(crate) fn open<A: Arch>(&mut self, tag: u16) -> (Cache<'_>, Option<Records<'_>>) {
        #[cfg(feature = "alloc")]
        if let Some(heap) = &mut self.heap {
            if self.next + Heap::HEADROOM > heap.entries.len() {
                heap.grow::<A>();
            }
            if heap.records.is_empty() {
                heap.count_steady_walk();
            }
            let next = Cell::from_mut(&mut self.next);
            let records = Cell::from_mut(&mut heap.records[..]).as_slice_of_cells().first_chunk();
            return (
                Cache::new(&mut heap.entries, &mut heap.last_callers, &mut heap.sets, next, tag),
                records.map(Records),
            );
        }
        let next = Cell::from_mut(&mut self.next);
        (Cache::new(&mut self.entries, &mut self.last_callers, &mut self.sets, next, tag), None)
    }

    /// For when the owner or its version changes.
    pub(crate) fn forget_records(&mut self) {
        #[cfg(feature = "alloc")]
        if let Some(heap) = &mut self.heap {
            heap.records.clear();
            heap.steady_walks = 0;
        }
    }

    pub(crate) fn empty(&mut self) {
        self.entries.fill(Entry::EMPTY);
        #[cfg(feature = "alloc")]
        if let Some(heap) = &mut self.heap {
            heap.entries.fill(Entry::EMPTY);
        }
    }
}

#[cfg(feature = "alloc")]
impl Heap {
    /// How many new rules one walk can store before it overwrites older ones.
    const HEADROOM: usize = 256;
    const STEADY_WALKS: u8 = 16;

    fn most_sets(entries: usize) -> usize {
        entries.next_power_of_two() / WAYS
    }

    #[cold]
    fn grow<A: Arch>(&mut self) {
        let entries = self.most_entries.min(self.entries.len() + Self::HEADROOM);
        self.entries.resize(entries, Entry::EMPTY);
        self.last_callers.resize(entries, 0);
        let most_sets = Self::most_sets(self.most_entries);
        if self.sets.len() < entries.min(most_sets) {
            let sets = most_sets.min(Self::HEADROOM.max(4 * self.sets.len()));
            self.sets.clear();
            self.sets.resize(sets, Set::EMPTY);
            Cache::new(&mut self.entries, &mut self.last_callers, &mut self.sets, &Cell::new(0), 0)
                .reindex::<A>();
        }
    }

    #[cold]
    fn count_steady_walk(&mut self) {
        self.steady_walks = self.steady_walks.saturating_add(1);
        if self.steady_walks == Self::STEADY_WALKS && self.records.capacity() > 0 {
            self.records.extend(crate::cache::records::empty());
        }
    }
}
