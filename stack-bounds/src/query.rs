//! The ways to ask where a stack lies.

use std::io;
#[cfg(any(unix, windows))]
use std::thread::JoinHandle;

#[cfg(any(unix, windows))]
use crate::RawThread;
use crate::os::{self, page_start};
use crate::{StackBounds, registered};

impl StackBounds {
    /// The stack that the current thread was created with. On a fiber that is not the stack in
    /// use, except on Windows, which tracks its own fibers.
    ///
    /// **Not for signal handlers**: it may lock, allocate and read `/proc`.
    ///
    /// # Errors
    ///
    /// The system's error, if it cannot say and [`register_top`](crate::register_top) was not
    /// called on this thread.
    pub fn current() -> io::Result<Self> {
        let here = 0u8;
        let here = std::hint::black_box(&raw const here).addr();
        registered::or_registered(os::current(), here).map(|stack| stack.in_use_at(here))
    }

    /// The stack of another thread.
    ///
    /// **Not for signal handlers**, nor while that thread is suspended: glibc takes its lock.
    ///
    /// # Errors
    ///
    /// The system's error if it cannot say, as may happen once the thread has finished.
    #[cfg(any(unix, windows))]
    pub fn of_thread<T>(thread: &JoinHandle<T>) -> io::Result<Self> {
        // SAFETY: the borrowed handle keeps the thread from being joined or detached.
        unsafe { Self::of_raw_thread(os::raw_thread(thread)) }
    }

    /// The stack of a thread given by its `pthread_t`, or by its handle on Windows.
    ///
    /// **Not for signal handlers**, nor while that thread is suspended: glibc takes its lock.
    ///
    /// # Errors
    ///
    /// The system's error if it cannot say, as may happen once the thread has finished.
    ///
    /// # Safety
    ///
    /// `thread` must name a thread of this process for the whole call: not joined, not both
    /// detached and finished, and on Windows an open handle with query access.
    #[cfg(any(unix, windows))]
    pub unsafe fn of_raw_thread(thread: RawThread) -> io::Result<Self> {
        // SAFETY: the caller's promise.
        unsafe { os::of_thread(thread) }
    }

    /// The current thread's alternate signal stack, if it has one. One that was set with
    /// `SS_AUTODISARM` is not reported while a handler runs.
    ///
    /// **A signal handler may call this.**
    pub fn alternate() -> Option<Self> {
        os::alternate()
    }

    /// Extends the readable part down to a live local variable, since a stack is mapped from there
    /// to its top. The pages between are checked all the same, because the variable may be on a
    /// fiber that lies where this stack has yet to grow.
    fn in_use_at(self, local: usize) -> Self {
        let page = page_start(local).max(self.bottom());
        let readable_from = self.readable().start;
        if self.contains(local) && page < readable_from && os::is_readable(page..readable_from) {
            return Self::new(self.bottom(), page, self.top());
        }
        self
    }
}
