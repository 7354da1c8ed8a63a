//! A map from address ranges to values, which signal handlers read while a copy is being changed.

use std::ops::Range;
use std::{fmt, iter};

use super::range_tree::{Entry, Node};

/// How many entries or children a node of the tree may hold. Wide nodes save a lookup a level, but
/// the first change after a clone must copy them.
const NARROW: usize = 16;
const WIDE: usize = 256;

/// Values for address ranges that do not overlap. A new range replaces whatever it covers.
///
/// A clone is a snapshot that takes constant time, and that later changes to the original do not
/// affect. The cost of a lookup or a change grows with the logarithm of the number of ranges.
/// Reading does not allocate, lock or panic, so a signal handler may do it.
///
/// ```
/// use unwind_process::RangeMap;
///
/// let mut names = RangeMap::new();
/// names.insert(0x1000..0x4000, "old");
/// let snapshot = names.clone();
/// names.insert(0x2000..0x3000, "new");
/// assert_eq!(names.get(0x3800), Some((0x3000..0x4000, &"old")));
/// assert_eq!(snapshot.get(0x2800), Some((0x1000..0x4000, &"old")));
/// ```
pub struct RangeMap<T> {
    root: Option<Node<T>>,
    node_width: usize,
}

impl<T> RangeMap<T> {
    /// An empty map.
    pub const fn new() -> Self {
        Self { root: None, node_width: NARROW }
    }

    /// An empty map that favours lookups over changes to a clone.
    pub(super) const fn with_wide_nodes() -> Self {
        Self { root: None, node_width: WIDE }
    }

    /// The range that holds `address`, with its value.
    #[inline]
    pub fn get(&self, address: u64) -> Option<(Range<u64>, &T)> {
        self.entry_at(address).map(|(range, value)| (range.clone(), value))
    }

    /// Every range with its value, from the lowest address up.
    pub fn iter(&self) -> impl Iterator<Item = (Range<u64>, &T)> {
        self.overlapping(0..u64::MAX)
    }

    /// The ranges that share an address with `range`, from the lowest up. They are given whole.
    pub fn overlapping(&self, range: Range<u64>) -> impl Iterator<Item = (Range<u64>, &T)> {
        self.entries_from(range.start)
            .take_while(move |(found, _)| found.start < range.end && !range.is_empty())
            .map(|(found, value)| (found.clone(), value))
    }

    #[inline]
    pub(super) fn entry_at(&self, address: u64) -> Option<&Entry<T>> {
        self.root.as_ref()?.leaf_from(address)?.first().filter(|(range, _)| range.start <= address)
    }

    /// Every entry that ends above `address`, in order.
    pub(super) fn entries_from(&self, address: u64) -> impl Iterator<Item = &Entry<T>> {
        let leaf_from = |address| self.root.as_ref()?.leaf_from(address);
        iter::successors(leaf_from(address), move |leaf| leaf_from(leaf.last()?.0.end)).flatten()
    }

    /// The last entry that ends at or below `address`.
    pub(super) fn entry_before(&self, address: u64) -> Option<&Entry<T>> {
        self.root.as_ref()?.entry_before(address)
    }
}

impl<T: Clone> RangeMap<T> {
    /// Gives `range` a value. An older range keeps its parts outside it. An empty one is ignored.
    pub fn insert(&mut self, range: Range<u64>, value: T) {
        if !range.is_empty() {
            let root = self.root.take().unwrap_or_else(Node::empty);
            self.root = root.replaced(&range, Some(value), self.node_width);
        }
    }

    /// Cuts `range` out of the map, and says whether any of its addresses had a value.
    pub fn remove(&mut self, range: Range<u64>) -> bool {
        let had_values = self.overlapping(range.clone()).next().is_some();
        if had_values {
            self.root =
                self.root.take().and_then(|root| root.replaced(&range, None, self.node_width));
        }
        had_values
    }
}

impl<T> Clone for RangeMap<T> {
    fn clone(&self) -> Self {
        Self { root: self.root.clone(), node_width: self.node_width }
    }
}

impl<T> Default for RangeMap<T> {
    fn default() -> Self {
        Self::new()
    }
}

impl<T: fmt::Debug> fmt::Debug for RangeMap<T> {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let entries = self.iter().map(|(range, value)| (format!("{range:x?}"), value));
        f.debug_map().entries(entries).finish()
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    const SIZE: u64 = 8192;

    /// Each stretch of addresses with one value, which is what the map's entries must be.
    fn entries_of(model: &[Option<u32>]) -> Vec<Entry<u32>> {
        let mut end = 0;
        let stretches = model.chunk_by(|a, b| a == b).filter_map(|stretch| {
            let start = end;
            end += stretch.len() as u64;
            Some((start..end, stretch[0]?))
        });
        stretches.collect()
    }

    fn assert_agrees(map: &RangeMap<u32>, model: &[Option<u32>]) {
        let entries = entries_of(model);
        let borrowed = || entries.iter().map(|(range, value)| (range.clone(), value));
        assert!(map.iter().eq(borrowed()));
        for address in 0..SIZE {
            assert_eq!(map.get(address).map(|(_, &value)| value), model[address as usize]);
            let below = entries.partition_point(|(range, _)| range.end <= address);
            assert_eq!(map.entry_before(address), entries[..below].last());
        }
        for start in (0..SIZE).step_by(331) {
            let expected = borrowed().filter(|(r, _)| start < r.end && r.start < start + 200);
            assert!(map.overlapping(start..start + 200).eq(expected));
        }
    }

    #[test]
    fn every_snapshot_behaves_like_one_value_per_address() {
        let mut seed = 1u64;
        let mut random = |limit: u64| {
            seed = seed.wrapping_mul(6_364_136_223_846_793_005).wrapping_add(1);
            (seed >> 33) % limit
        };
        let (mut map, mut model) = (RangeMap::new(), vec![None; SIZE as usize]);
        let mut snapshots = Vec::new();
        for round in 0..9000 {
            let start = random(SIZE);
            let end = SIZE.min(start + random(if round % 1000 == 999 { 5000 } else { 6 }));
            let cells = &mut model[start as usize..end as usize];
            if random(4) == 0 {
                assert_eq!(map.remove(start..end), cells.iter().any(Option::is_some));
                cells.fill(None);
            } else {
                map.insert(start..end, round);
                cells.fill(Some(round));
            }
            if round % 333 == 0 {
                snapshots.push((map.clone(), model.clone()));
            }
        }
        assert!(snapshots.iter().any(|(map, _)| depth(map) >= 3));
        snapshots.iter().for_each(|(map, model)| assert_agrees(map, model));
    }

    fn depth<T>(map: &RangeMap<T>) -> usize {
        map.root.as_ref().map_or(0, Node::depth)
    }

    #[test]
    fn ranges_in_order_give_a_shallow_tree_that_shrinks_again() {
        let mut map = RangeMap::new();
        (0..100_000).for_each(|index| map.insert(64 * index..64 * index + 48, ()));
        assert!(depth(&map) <= 6, "{}", depth(&map));
        assert!(map.remove(64..u64::MAX));
        assert_eq!((depth(&map), map.iter().count()), (1, 1));
        assert!(map.remove(0..64));
        assert_eq!(depth(&map), 0);
    }

    #[test]
    fn empty_and_backward_ranges_touch_nothing() {
        let mut map = RangeMap::new();
        map.insert(0..u64::MAX, 'a');
        for range in [5..5, Range { start: 9, end: 3 }] {
            map.insert(range.clone(), 'b');
            assert!(!map.remove(range.clone()) && map.overlapping(range).next().is_none());
        }
        assert!(map.iter().eq([(0..u64::MAX, &'a')]));
        assert_eq!(map.get(u64::MAX), None);
    }
}
