//! Items that any thread may add to, and that are taken away all at once.

use std::marker::PhantomData;
use std::ptr;
use std::sync::atomic::AtomicPtr;
use std::sync::atomic::Ordering::{Relaxed, SeqCst};

/// It allocates, so it is not for signal handlers.
pub(crate) struct Pile<T> {
    top: AtomicPtr<Node<T>>,
    /// Items pass between threads, so the pile is shared only if they can be.
    items: PhantomData<T>,
}

struct Node<T> {
    item: T,
    below: *mut Self,
}

impl<T> Pile<T> {
    pub(crate) const fn new() -> Self {
        Self { top: AtomicPtr::new(ptr::null_mut()), items: PhantomData }
    }

    pub(crate) fn add(&self, item: T)
    where
        T: Send,
    {
        let node = Box::into_raw(Box::new(Node { item, below: ptr::null_mut() }));
        let _ = self.top.fetch_update(SeqCst, Relaxed, |top| {
            // SAFETY: no other thread has the node until this update succeeds.
            unsafe { (*node).below = top };
            Some(node)
        });
    }

    /// Everything that is there, the newest first.
    pub(crate) fn take_all(&self) -> Vec<T> {
        let (mut next, mut items) = (self.top.swap(ptr::null_mut(), SeqCst), Vec::new());
        while !next.is_null() {
            // SAFETY: each node is a leaked box, and the swap has given all of them to this thread.
            let node = unsafe { Box::from_raw(next) };
            next = node.below;
            items.push(node.item);
        }
        items
    }
}

impl<T> Drop for Pile<T> {
    fn drop(&mut self) {
        self.take_all();
    }
}
