//! A value that threads replace while signal handlers read it.

use std::ptr;
use std::sync::Arc;
use std::sync::atomic::Ordering::{self, Relaxed, SeqCst};
use std::sync::atomic::{AtomicPtr, AtomicUsize};

use super::Pile;

/// Readers get an [`Arc`] that is never the last one, so no handler ever frees memory: a value that
/// was replaced is kept here until a [sweep](Self::sweep) finds that nobody else has it.
pub(crate) struct Published<T> {
    /// Null, or from `Arc::into_raw`.
    newest: AtomicPtr<T>,
    /// How many readers have perhaps loaded the pointer, and not yet taken their count. Should a
    /// `fork` catch another thread in those few instructions, the child frees no old values.
    arriving_readers: AtomicUsize,
    replaced: Pile<Arc<T>>,
    /// How many more values may be replaced before a sweep is worth its time.
    sweep_countdown: AtomicUsize,
}

impl<T: Send + Sync> Published<T> {
    pub(crate) const fn new() -> Self {
        Self {
            newest: AtomicPtr::new(ptr::null_mut()),
            arriving_readers: AtomicUsize::new(0),
            replaced: Pile::new(),
            sweep_countdown: AtomicUsize::new(0),
        }
    }

    /// The newest value. **A signal handler may call this**, and drop the result.
    #[inline]
    pub(crate) fn get(&self) -> Option<Arc<T>> {
        self.arriving_readers.fetch_add(1, SeqCst);
        let newest = self.newest.load(SeqCst);
        // SAFETY: the pointer is an `Arc`'s, and no sweep frees anything while a reader is arriving.
        let value = (!newest.is_null()).then(|| unsafe {
            Arc::increment_strong_count(newest);
            Arc::from_raw(newest)
        });
        self.arriving_readers.fetch_sub(1, SeqCst);
        value
    }

    /// The newest value's address, for a reader that pins it in a way that sweeps are told about.
    #[inline]
    pub(crate) fn address(&self, order: Ordering) -> *mut T {
        self.newest.load(order)
    }

    pub(crate) fn replace(&self, value: Option<Arc<T>>) {
        let new = value.map_or(ptr::null(), Arc::into_raw);
        self.retire(self.newest.swap(new.cast_mut(), SeqCst));
    }

    /// Publishes a changed copy of the newest value, unless `change` gives `false`, and says whether
    /// it did. If another thread gets there first, `change` runs again on that thread's value.
    pub(crate) fn update(&self, mut change: impl FnMut(&mut T) -> bool) -> bool
    where
        T: Clone + Default,
    {
        loop {
            // While this is held, its address cannot come back as that of another value.
            let old = self.get();
            let mut new = old.as_deref().cloned().unwrap_or_default();
            if !change(&mut new) {
                return false;
            }
            let expected = old.as_ref().map_or(ptr::null(), Arc::as_ptr).cast_mut();
            let new = Arc::into_raw(Arc::new(new)).cast_mut();
            if self.newest.compare_exchange(expected, new, SeqCst, SeqCst).is_ok() {
                self.retire(expected);
                return true;
            }
            // SAFETY: this is the `Arc` that was just made, and nobody else has seen it.
            drop(unsafe { Arc::from_raw(new) });
        }
    }

    fn retire(&self, old: *mut T) {
        if !old.is_null() {
            // SAFETY: the caller has taken the pointer out of `newest`, and with it that count.
            self.replaced.add(unsafe { Arc::from_raw(old) });
        }
    }

    /// Frees each replaced value that nobody holds, and whose address no reader has pinned. While a
    /// reader is arriving, it cannot tell which those are, and frees none.
    pub(crate) fn sweep(&self, is_pinned: impl Fn(*const T) -> bool) {
        let replaced = self.replaced.take_all();
        let is_too_early = self.arriving_readers.load(SeqCst) != 0;
        // The count comes last, since a reader takes its count before it gives up its other claims.
        let is_in_use = |old: &Arc<T>| {
            is_too_early || is_pinned(Arc::as_ptr(old)) || Arc::strong_count(old) > 1
        };
        let kept = replaced.into_iter().filter(is_in_use).map(|old| self.replaced.add(old)).count();
        self.sweep_countdown.store(kept.saturating_sub(1), Relaxed);
    }

    /// Sweeps less often the more values the last sweep had to keep, so that they do not slow down
    /// every change.
    pub(crate) fn sweep_if_due(&self, is_pinned: impl Fn(*const T) -> bool) {
        if self.sweep_countdown.fetch_update(Relaxed, Relaxed, |left| left.checked_sub(1)).is_err()
        {
            self.sweep(is_pinned);
        }
    }
}

impl<T> Drop for Published<T> {
    fn drop(&mut self) {
        let newest = *self.newest.get_mut();
        if !newest.is_null() {
            // SAFETY: the pointer is an `Arc`'s, and this is its count.
            drop(unsafe { Arc::from_raw(newest) });
        }
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn no_update_is_lost_and_every_old_value_is_freed() {
        let (published, witness) = (Published::<(u32, Option<Arc<()>>)>::new(), Arc::new(()));
        let count_up = || {
            for _ in 0..5000 {
                published.update(|value| (*value = (value.0 + 1, Some(witness.clone())), true).1);
                published.sweep_if_due(|_| false);
            }
        };
        std::thread::scope(|scope| (0..3).for_each(|_| _ = scope.spawn(count_up)));
        assert_eq!(published.get().unwrap().0, 15_000);
        published.sweep(|_| false);
        assert_eq!(Arc::strong_count(&witness), 2);
    }

    #[test]
    fn a_reader_never_holds_the_last_count() {
        let published = Published::new();
        published.replace(Some(Arc::new(1)));
        let held = published.get().unwrap();
        published.replace(None);
        published.sweep(|_| false);
        assert_eq!(Arc::strong_count(&held), 2);
        let weak = Arc::downgrade(&held);
        drop(held);
        published.sweep(|address| address == weak.as_ptr());
        assert_eq!(weak.strong_count(), 1);
        published.sweep(|_| false);
        assert_eq!(weak.strong_count(), 0);
    }
}
