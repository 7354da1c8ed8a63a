//! What Windows and macOS share, because neither samples in a signal handler.

pub(super) mod alarm;
pub(crate) mod clock;
mod library_source;
pub(super) mod not_needed;
pub(crate) mod own_stack;
pub(super) mod own_thread;
pub(crate) mod tracker;
