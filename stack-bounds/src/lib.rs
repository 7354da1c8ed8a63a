//! Where a thread's stack lies, and which part of it is certainly readable.
//!
//! ```
//! use stack_bounds::StackBounds;
//!
//! let stack = StackBounds::current()?;
//! let local = 0u8;
//! assert!(stack.readable().contains(&(&raw const local).addr()));
//! # Ok::<(), std::io::Error>(())
//! ```
//!
//! ```text
//!  top()             ┌───────────────────┐
//!                    │ oldest frames     │ readable()
//!                    │ newest frames     │
//!  readable().start  ├───────────────────┤
//!                    │ room to grow      │ perhaps unmapped, or a guard page
//!  bottom()          └───────────────────┘
//! ```
//!
//! Ask outside any signal handler and keep the answer: a [`StackBounds`] is plain data, and a
//! handler may call every method that takes `self`. It holds until the thread exits.
//!
//! | System | Source | Quirks handled |
//! |---|---|---|
//! | glibc | `pthread_getattr_np` | An unlimited rlimit; the guard inside the range before 2.27 |
//! | musl | `pthread_getattr_np` | The main thread's size is only what is mapped so far |
//! | Android | `pthread_getattr_np` | The guard inside the range; an abort without `/proc` |
//! | FreeBSD | `pthread_attr_get_np` | The main stack grows on demand |
//! | macOS | `pthread_get_stackaddr_np` | Wrong or unaligned sizes for the main thread |
//! | Windows | The thread information block | Guard pages and uncommitted pages |
//!
//! Elsewhere, and in sandboxes that forbid the query, [`register_top`] supplies the top.

#![deny(missing_docs)]

mod os;
mod registered;

use std::io;
use std::ops::Range;
#[cfg(any(unix, windows))]
use std::thread::JoinHandle;

#[cfg(any(unix, windows))]
pub use os::RawThread;
pub use registered::register_top;

/// How many bytes below the stack pointer a function may use without moving it, on this target.
pub const RED_ZONE: usize = if cfg!(windows) {
    if cfg!(target_arch = "aarch64") {
        16
    } else if cfg!(target_arch = "arm") {
        8
    } else {
        0
    }
} else if cfg!(any(target_arch = "x86_64", all(target_arch = "aarch64", target_vendor = "apple"))) {
    128
} else if cfg!(target_arch = "powerpc64") {
    288
} else {
    0
};

/// The extent of one stack, which grows down from [`top`](Self::top).
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub struct StackBounds {
    bottom: usize,
    readable_from: usize,
    top: usize,
}

impl StackBounds {
    /// The stack that the current thread was created with. On a fiber that is not the stack in
    /// use, except on Windows, which tracks its own fibers.
    ///
    /// **Not for signal handlers**: it may lock, allocate and read `/proc`.
    ///
    /// # Errors
    ///
    /// The system's error, if it cannot say and [`register_top`] was not called on this thread.
    pub fn current() -> io::Result<Self> {
        let here = 0u8;
        let here = std::hint::black_box(&raw const here).addr();
        registered::improve(os::current(), here).map(|stack| stack.in_use_at(here))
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

    /// One past the highest address. A C library may keep the thread's own data just below it.
    pub const fn top(self) -> usize {
        self.top
    }

    /// The lowest address that the stack may grow to. A main thread without a limit is reported as
    /// 1 GiB deep (64 MiB on 32-bit targets), or as deep as it already is.
    pub const fn bottom(self) -> usize {
        self.bottom
    }

    /// Whether `address` lies between the bottom and the top. It need not be mapped.
    pub const fn contains(self, address: usize) -> bool {
        self.bottom <= address && address < self.top
    }

    /// The part that was certainly mapped and readable when these bounds were taken, and that stays
    /// so while the thread lives. A stack that grows on demand is also readable from its thread's
    /// true stack pointer upwards.
    pub const fn readable(self) -> Range<usize> {
        self.readable_from..self.top
    }

    fn new(bottom: usize, readable_from: usize, top: usize) -> Self {
        let bottom = bottom.min(top);
        Self { bottom, readable_from: readable_from.clamp(bottom, top), top }
    }

    /// Everything above a live local of this stack is mapped. A fiber's may lie where the stack has
    /// yet to grow, with a hole above it.
    fn in_use_at(mut self, local: usize) -> Self {
        let page = page_start(local).max(self.bottom);
        if self.contains(local)
            && page < self.readable_from
            && os::is_readable(page..self.readable_from)
        {
            self.readable_from = page;
        }
        self
    }
}

fn page_start(address: usize) -> usize {
    address & !(os::page_size() - 1)
}
