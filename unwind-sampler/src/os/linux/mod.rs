//! Linux and Android.

pub(super) mod alarm;
pub(crate) mod clock;
pub(super) mod context;
mod errno;
pub(super) mod last_thread;
pub(super) mod libraries;
pub(crate) mod memory;
pub(crate) mod own_stack;
pub(super) mod own_thread;
mod probe;
#[cfg(not(test))]
pub(super) mod sampling;
pub(super) mod signal_mask;
#[cfg(test)]
pub(super) mod suspend;
pub(crate) mod thread;
pub(super) mod thread_notes;
pub(super) mod undisturbed;
