//! The memory of a rule cache.

use core::cell::Cell;

use crate::cache::{Cache, Entry, Set, WAYS};

const INLINE_ENTRIES: usize = 64;

pub(crate) struct Store {
    entries: [Entry; INLINE_ENTRIES],
    sets: [Set; INLINE_ENTRIES / WAYS],
    /// Used instead, if it is there.
    #[cfg(feature = "alloc")]
    heap: Option<Heap>,
    next: usize,
}

#[cfg(feature = "alloc")]
struct Heap {
    /// It grows only within its capacity, so pages that are not needed are never touched.
    entries: alloc::vec::Vec<Entry>,
    sets: alloc::boxed::Box<[Set]>,
}

impl Store {
    pub(crate) fn inline() -> Self {
        Self {
            entries: [Entry::EMPTY; INLINE_ENTRIES],
            sets: [Set::EMPTY; INLINE_ENTRIES / WAYS],
            #[cfg(feature = "alloc")]
            heap: None,
            next: 0,
        }
    }

    #[cfg(feature = "alloc")]
    pub(crate) fn with_capacity(rules: usize) -> Self {
        let count = rules.min(1 << u16::BITS).next_power_of_two();
        let heap = (count > INLINE_ENTRIES).then(|| Heap {
            entries: alloc::vec::Vec::with_capacity(count),
            sets: alloc::vec![Set::EMPTY; count / WAYS].into(),
        });
        Self { heap, ..Self::inline() }
    }

    /// The rules of the owner that has this tag.
    #[inline]
    pub(crate) fn cache(&mut self, tag: u16) -> Cache<'_> {
        #[cfg(feature = "alloc")]
        if let Some(heap) = &mut self.heap {
            if self.next + Heap::HEADROOM > heap.entries.len() {
                heap.grow();
            }
            return Cache::new(
                &mut heap.entries,
                &mut heap.sets,
                Cell::from_mut(&mut self.next),
                tag,
            );
        }
        Cache::new(&mut self.entries, &mut self.sets, Cell::from_mut(&mut self.next), tag)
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

    #[cold]
    fn grow(&mut self) {
        let room = self.entries.capacity().min(self.sets.len() * WAYS);
        self.entries.resize(room.min(self.entries.len() + 2 * Self::HEADROOM), Entry::EMPTY);
    }
}
