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
mod shortcut;
mod stack_copy;
mod start;
mod unfinished;
mod walker;

pub(crate) use self::budget::NO_BUDGET;
pub use self::capture::Capture;
pub(crate) use self::capture::DEFAULT_FRAMES;
pub(crate) use self::finish::finish_analyses;
pub(crate) use self::init::init_on_large_stack;
pub use self::init::{address_space, init};
pub(crate) use self::library_check::LibraryCheck;
pub use self::live_stack::LiveStack;
pub(crate) use self::output::{LiveWalk, Output};
pub(crate) use self::pool::{Lease, is_leased, is_pinned, is_ready};
pub(crate) use self::shortcut::cached_callers;
pub use self::stack_copy::{StackCopy, copy_stack};
pub(crate) use self::start::{Outcome, Start};
pub use self::walker::{Walker, backtrace, walk};
