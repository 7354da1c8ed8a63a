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
//! | macOS | `pthread_get_stackaddr_np` | Wrong or unaligned sizes for the main thread; the linker's `-stack_size` |
//! | Windows | The thread information block | Guard pages and uncommitted pages |
//!
//! Elsewhere, and in sandboxes that forbid the query, [`register_top`] supplies the top.

#![deny(missing_docs)]

mod bounds;
mod os;
mod query;
mod registered;

pub use bounds::StackBounds;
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
