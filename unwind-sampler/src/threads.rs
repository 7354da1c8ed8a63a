//! Threads that have told us about themselves.

use std::fmt;
use std::sync::Arc;
use std::sync::atomic::{AtomicU32, Ordering::Relaxed};

use stack_bounds::StackBounds;

use crate::publish;
use crate::sys::{self, Identity};

/// The kernel's id of a thread, as `gettid` gives it.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Hash)]
pub struct ThreadId(u32);

impl ThreadId {
    /// The current thread's. **A signal handler may call this.**
    pub fn current() -> Self {
        Self(sys::tid())
    }

    /// Wraps an id from elsewhere.
    pub const fn new(tid: u32) -> Self {
        Self(tid)
    }

    /// The id as a number.
    pub const fn get(self) -> u32 {
        self.0
    }
}

impl fmt::Display for ThreadId {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        self.0.fmt(f)
    }
}

pub(crate) struct Registration {
    /// Changes in the child of a `fork`.
    tid: AtomicU32,
    pub(crate) name: Arc<str>,
    pub(crate) stack: Option<StackBounds>,
}

impl Registration {
    pub(crate) fn tid(&self) -> u32 {
        self.tid.load(Relaxed)
    }

    pub(crate) fn set_tid(&self, tid: u32) {
        self.tid.store(tid, Relaxed);
    }
}

struct UnregisterAtExit;

impl Drop for UnregisterAtExit {
    fn drop(&mut self) {
        unregister_thread();
    }
}

thread_local! {
    static AT_EXIT: UnregisterAtExit = const { UnregisterAtExit };
}

/// Gives the current thread a name in profiles, and records the exact bounds of its stack.
///
/// This is optional, and does not [select](crate::Sampler::select) the thread. Other threads go by
/// the kernel's name of 15 bytes, and their stacks are found by looking for the guard page. Register
/// a thread whose stack has none, as with `pthread_attr_setstack`.
///
/// Calling it again changes the name. The registration ends when the thread does.
pub fn register_thread(name: &str) -> ThreadId {
    let thread = Identity::current();
    // If the thread is exiting already, its id tells the leftover from a later thread's.
    let _ = AT_EXIT.try_with(|_| ());
    let registration = Registration {
        tid: thread.tid.into(),
        name: name.into(),
        stack: StackBounds::current().ok(),
    };
    publish::update(|world| world.threads.insert(thread.descriptor as u64, registration.into()));
    ThreadId(thread.tid)
}

/// Undoes [`register_thread`] before the thread ends. Harmless if it was never called.
pub fn unregister_thread() {
    publish::update(|world| world.threads.remove(Identity::current().descriptor as u64));
}
