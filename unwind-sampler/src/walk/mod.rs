//! Walks of the current thread's stack. A signal handler or an allocator may start one.
//!
//! A walk takes a [`Lease`] on a workspace from the [`pool`], and goes from a [`Start`] through the
//! [`chain`] into an [`output`]. Its frames are then [checked](library_check) against libraries that
//! may have been unloaded.

mod budget;
mod capture;
mod chain;
mod code_copies;
mod finish;
mod init;
mod late_libraries;
mod library_check;
mod live_stack;
mod output;
mod pool;
mod stack_copy;
mod start;
mod unfinished;
mod walker;

pub use self::capture::Capture;
pub(crate) use self::capture::DEFAULT_FRAMES;
pub(crate) use self::finish::finish_analyses;
pub use self::init::{address_space, init};
pub use self::live_stack::LiveStack;
pub(crate) use self::pool::{Lease, is_leased, is_pinned};
pub use self::stack_copy::{StackCopy, copy_stack};
pub(crate) use self::start::Start;
pub use self::walker::{Walker, backtrace, walk};
