//! Threads that have told us about themselves.

use std::fmt;
use std::sync::Arc;
use std::sync::atomic::{AtomicUsize, Ordering::Relaxed};

use stack_bounds::StackBounds;

use crate::os::thread::{self, Identity};
use crate::os::{ThreadNotes, is_thread_alive};
use crate::world::{self, Registration};

/// Nothing runs when a thread exits. Its entry is dropped after this many later registrations.
const REGISTRATIONS_PER_CLEAN_UP: usize = 256;

/// The kernel's id of a thread: that of `gettid` or `GetCurrentThreadId`, or the low half of that of
/// `pthread_threadid_np`.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Hash)]
pub struct ThreadId(u32);

impl ThreadId {
    /// The current thread's. **A signal handler may call this.**
    pub fn current() -> Self {
        Self(thread::tid())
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

/// Gives the current thread a name in profiles, and records the exact bounds of its stack.
///
/// This is optional, and does not [select](crate::Sampler::select) the thread. Other threads go by
/// the system's name. Linux keeps 15 bytes of it, and there stacks are learned by walks. So register a
/// thread whose walks seldom reach its root, or which has a frame of more than 80 KiB. Otherwise the
/// kernel has to copy its stack for each walk, which is slower.
///
/// Calling it again changes the name. The registration ends when the thread does.
pub fn register_thread(name: &str) -> ThreadId {
    static COUNT: AtomicUsize = AtomicUsize::new(1);
    if COUNT.fetch_add(1, Relaxed).is_multiple_of(REGISTRATIONS_PER_CLEAN_UP) {
        forget_exited_threads();
    }
    let Identity { descriptor, tid } = Identity::current();
    let (process, stack) = (std::process::id(), StackBounds::current().ok());
    let registration = Arc::new(Registration {
        process,
        tid,
        name: name.into(),
        stack,
        #[cfg(windows)]
        _handle: thread::open(tid),
    });
    world::update(|world| world.threads.insert(descriptor as u64, registration.clone()));
    ThreadNotes::set_up();
    ThreadNotes::set_registered(true);
    ThreadId(tid)
}

/// Undoes [`register_thread`] before the thread ends. Harmless if it was never called.
pub fn unregister_thread() {
    ThreadNotes::set_registered(false);
    world::update(|world| world.threads.remove(Identity::current().descriptor as u64));
}

fn forget_exited_threads() {
    let Some(then) = world::current() else { return };
    // In the child of a `fork`, the thread that forked lives on under another id.
    let has_exited = |thread: &Registration| {
        thread.process == std::process::id() && !is_thread_alive(thread.tid)
    };
    let exited: Vec<_> = then.threads.iter().filter(|(_, thread)| has_exited(thread)).collect();
    world::update(|world| {
        for &(descriptor, thread) in &exited {
            // A new thread may have registered under the same descriptor since.
            if world.threads.get(descriptor).is_some_and(|now| Arc::ptr_eq(now, thread)) {
                world.threads.remove(descriptor);
            }
        }
    });
}
