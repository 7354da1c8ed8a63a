//! A map by number that signal handlers read while a copy of it is being changed.

use std::ops::Range;

use unwind_process::RangeMap;

/// Each id is a range of one, so that handlers rely on just one kind of persistent tree.
#[derive(Clone)]
pub(crate) struct IdMap<T>(RangeMap<T>);

impl<T: Clone> IdMap<T> {
    #[inline]
    pub(crate) fn get(&self, id: u64) -> Option<&T> {
        self.0.get(id).map(|(_, value)| value)
    }

    pub(crate) fn iter(&self) -> impl Iterator<Item = (u64, &T)> {
        self.0.iter().map(|(range, value)| (range.start, value))
    }

    pub(crate) fn insert(&mut self, id: u64, value: T) {
        self.0.insert(id..id.saturating_add(1), value);
    }

    pub(crate) fn remove(&mut self, id: u64) {
        self.remove_all(id..id.saturating_add(1));
    }

    pub(crate) fn remove_all(&mut self, ids: Range<u64>) {
        self.0.remove(ids);
    }
}

impl<T> Default for IdMap<T> {
    fn default() -> Self {
        Self(RangeMap::new())
    }
}
