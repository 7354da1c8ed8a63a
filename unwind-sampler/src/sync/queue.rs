//! Places that any number of signal handlers fill, and that are emptied outside handlers.
//!
//! A ring would make everyone wait for a writer that was preempted. Here each place stands alone,
//! and the lowest free one is used, so a large buffer costs little memory until it is needed.

use std::cell::UnsafeCell;
use std::sync::atomic::AtomicU32;
use std::sync::atomic::Ordering::{Acquire, Relaxed, Release};

const GROUP: usize = u32::BITS as usize;

pub(crate) struct Queue<T> {
    places: Box<[UnsafeCell<T>]>,
    groups: Box<[Group]>,
}

/// One bit for each place.
#[derive(Default)]
struct Group {
    taken: AtomicU32,
    filled: AtomicU32,
}

// SAFETY: a place belongs to whoever set its `taken` bit until they set its `filled` bit, and then
// to whoever clears that, until they clear `taken`.
unsafe impl<T: Send> Sync for Queue<T> {}

impl<T> Queue<T> {
    pub(crate) fn new(size: usize, mut make: impl FnMut() -> T) -> Self {
        Self {
            places: (0..size).map(|_| make().into()).collect(),
            groups: (0..size.div_ceil(GROUP)).map(|_| Group::default()).collect(),
        }
    }

    pub(crate) fn size(&self) -> usize {
        self.places.len()
    }

    /// Lets `fill` write to a free place, and returns how many were in use before it.
    pub(crate) fn push(&self, fill: impl FnOnce(&mut T)) -> Option<usize> {
        for (number, group) in self.groups.iter().enumerate() {
            let mut taken = group.taken.load(Relaxed);
            while taken != u32::MAX {
                let offset = taken.trailing_ones() as usize;
                let place = self.places.get(number * GROUP + offset)?;
                taken = group.taken.fetch_or(1 << offset, Acquire);
                if taken & 1 << offset == 0 {
                    // SAFETY: this call set the place's `taken` bit.
                    fill(unsafe { &mut *place.get() });
                    group.filled.fetch_or(1 << offset, Release);
                    return Some(number * GROUP + offset);
                }
            }
        }
        None
    }

    /// Empties every filled place, in no particular order.
    pub(crate) fn drain(&self, mut empty: impl FnMut(&mut T)) {
        for (group, places) in self.groups.iter().zip(self.places.chunks(GROUP)) {
            let filled = group.filled.swap(0, Acquire);
            for (offset, place) in places.iter().enumerate().filter(|(at, _)| filled >> at & 1 == 1)
            {
                // SAFETY: this call cleared the place's `filled` bit.
                empty(unsafe { &mut *place.get() });
                group.taken.fetch_and(!(1 << offset), Release);
            }
        }
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn every_item_comes_out_once_or_is_refused() {
        let queue = Queue::new(40, || [0u64; 2]);
        let push_all = |thread: u64| {
            let items = (0..20_000).map(|item| thread << 32 | item);
            items.filter(|&item| queue.push(|place| *place = [item, !item]).is_some()).collect()
        };
        let mut out = Vec::new();
        let mut take = |&mut [item, check]: &mut [u64; 2]| out.push((item, !check));
        let pushed: Vec<Vec<u64>> = std::thread::scope(|scope| {
            let writers = [1, 2, 3].map(|thread| scope.spawn(move || push_all(thread)));
            while !writers.iter().all(|writer| writer.is_finished()) {
                queue.drain(&mut take);
            }
            writers.map(|writer| writer.join().unwrap()).into()
        });
        queue.drain(&mut take);
        out.sort_unstable();
        assert!(out.len() >= 40);
        assert!(out.into_iter().eq(pushed.concat().into_iter().map(|item| (item, item))));
    }
}
