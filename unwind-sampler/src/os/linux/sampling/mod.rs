//! Sampling by signals: a timer for each thread, and the handler that takes the sample.

mod fork;
mod handler;
mod host_handler;
pub(crate) mod interrupts;
pub(crate) mod new_threads;
mod schedule;
mod signal;
mod timer;
