//! Walks of the current thread's stack. A signal handler or an allocator may start one.
//!
//! A walk takes a [`Lease`] on a workspace from the [`pool`], and goes from a [`Start`] through the
//! [`chain`] into an [`output`]. Its frames are then [checked](library_check) against libraries that
//! may have been unloaded.

mod bad_call;
mod budget;
mod capture;
mod chain;
mod code_copies;
mod finish;
mod generated_code;
mod init;
mod late_libraries;
mod library_check;
mod live_stack;
mod output;
mod pool;
#[cfg(any(target_os = "linux", target_os = "android"))]
mod recent_names;
#[cfg(any(target_os = "linux", target_os = "android"))]
mod shortcut;
#[cfg(any(windows, target_os = "macos", test))]
mod snapshot;
mod stack_copy;
mod start;
#[cfg(any(target_os = "linux", target_os = "android"))]
mod table_walker;
mod unfinished;
mod walker;

pub use self::capture::Capture;
pub(crate) use self::capture::DEFAULT_FRAMES;
pub(crate) use self::finish::finish_analyses;
pub use self::init::{address_space, init};
pub use self::live_stack::LiveStack;
#[cfg(not(any(windows, target_os = "macos", test)))]
pub(crate) use self::pool::is_pinned;
pub(crate) use self::pool::{Lease, is_leased};
#[cfg(any(windows, target_os = "macos", test))]
pub(crate) use self::snapshot::Snapshot;
pub use self::stack_copy::{StackCopy, copy_stack};
pub(crate) use self::start::Start;
#[cfg(any(target_os = "linux", target_os = "android"))]
pub use self::table_walker::TableWalker;
pub use self::walker::{Walker, backtrace, walk};
// For walks that set themselves up.
#[cfg(any(target_os = "linux", target_os = "android"))]
pub(crate) use self::{
    budget::NO_BUDGET,
    init::init_on_large_stack,
    library_check::LibraryCheck,
    output::{LiveWalk, Output},
    pool::is_ready,
    shortcut::cached_callers,
    start::Outcome,
};
