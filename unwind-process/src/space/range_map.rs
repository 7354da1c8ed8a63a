//! Disjoint address ranges in order, where a new one replaces whatever it covers.
//!
//! The entries lie in shared chunks, so changing a clone copies one chunk and the list of chunks,
//! even with 100,000 JIT functions mapped.

use std::ops::Range;
use std::sync::Arc;

const MAX_CHUNK: usize = 256;

pub(crate) type Entry<T> = (Range<u64>, T);

#[derive(Debug, Clone)]
struct Chunk<T> {
    /// Where its last entry ends. No chunk is empty.
    end: u64,
    entries: Arc<Vec<Entry<T>>>,
}

#[derive(Debug, Clone)]
pub(crate) struct RangeMap<T>(Arc<Vec<Chunk<T>>>);

impl<T> Default for RangeMap<T> {
    fn default() -> Self {
        Self(Arc::default())
    }
}

impl<T: Clone> RangeMap<T> {
    #[inline]
    pub(crate) fn get(&self, address: u64) -> Option<&Entry<T>> {
        let entries = &self.0.get(self.0.partition_point(|chunk| chunk.end <= address))?.entries;
        let entry = entries.get(entries.partition_point(|(range, _)| range.end <= address))?;
        (entry.0.start <= address).then_some(entry)
    }

    /// The first entry that ends above `address`, and the one before that.
    pub(crate) fn around(&self, address: u64) -> impl Iterator<Item = &Entry<T>> {
        let index = self.0.partition_point(|chunk| chunk.end <= address);
        let entries = self.0.get(index).map_or(&[][..], |chunk| &chunk.entries);
        let (below, above) =
            entries.split_at(entries.partition_point(|(range, _)| range.end <= address));
        let before = below.last().or_else(|| self.0.get(index.checked_sub(1)?)?.entries.last());
        above.first().into_iter().chain(before)
    }

    pub(crate) fn iter(&self) -> impl Iterator<Item = &Entry<T>> {
        self.0.iter().flat_map(|chunk| chunk.entries.iter())
    }

    /// Cuts `range` out of every entry. Says whether there was anything to cut.
    pub(crate) fn remove(&mut self, range: Range<u64>) -> bool {
        let mut index = self.0.partition_point(|chunk| chunk.end <= range.start);
        let mut removed = false;
        while let Some(chunk) = self.0.get(index) {
            let first = chunk.entries.partition_point(|(old, _)| old.end <= range.start);
            let end = chunk.entries.partition_point(|(old, _)| old.start < range.end);
            if first >= end || range.is_empty() {
                break;
            }
            let (head, tail) = (&chunk.entries[first], &chunk.entries[end - 1]);
            let kept = [
                (head.0.start..range.start, head.1.clone()),
                (range.end..tail.0.end, tail.1.clone()),
            ];
            index +=
                self.splice(index, first..end, kept.into_iter().filter(|(r, _)| !r.is_empty()));
            removed = true;
        }
        removed
    }

    pub(crate) fn insert(&mut self, range: Range<u64>, value: T) {
        if range.is_empty() {
            return;
        }
        self.remove(range.clone());
        let Some(last) = self.0.len().checked_sub(1) else {
            let chunk = Chunk { end: range.end, entries: Arc::new(vec![(range, value)]) };
            return Arc::make_mut(&mut self.0).push(chunk);
        };
        let index = self.0.partition_point(|chunk| chunk.end <= range.start).min(last);
        let place = self.0[index].entries.partition_point(|(old, _)| old.end <= range.start);
        self.splice(index, place..place, [(range, value)]);
    }

    /// Replaces entries of one chunk, and gives the number of chunks now in its place.
    fn splice(
        &mut self,
        index: usize,
        replaced: Range<usize>,
        new: impl IntoIterator<Item = Entry<T>>,
    ) -> usize {
        let chunks = Arc::make_mut(&mut self.0);
        let chunk = &mut chunks[index];
        let entries = Arc::make_mut(&mut chunk.entries);
        entries.splice(replaced, new);
        let Some(end) = entries.last().map(|(range, _)| range.end) else {
            chunks.remove(index);
            return 0;
        };
        if entries.len() <= MAX_CHUNK {
            chunk.end = end;
            return 1;
        }
        let upper = entries.split_off(MAX_CHUNK / 2);
        chunk.end = entries[MAX_CHUNK / 2 - 1].0.end;
        chunks.insert(index + 1, Chunk { end, entries: Arc::new(upper) });
        2
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn behaves_like_one_value_per_address() {
        const SIZE: u64 = 8192;
        let mut seed = 1u64;
        let mut random = |limit: u64| {
            seed = seed.wrapping_mul(6_364_136_223_846_793_005).wrapping_add(1);
            (seed >> 33) % limit
        };
        let (mut map, mut model) = (RangeMap::default(), vec![None; SIZE as usize]);
        let mut snapshots = Vec::new();
        for round in 0..6000 {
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
        assert!(snapshots.iter().any(|(map, _)| map.0.len() > 3));
        for (map, model) in snapshots {
            let values: Vec<_> = (0..SIZE).map(|at| map.get(at).map(|entry| entry.1)).collect();
            assert_eq!(values, model);
        }
    }
}
