//! Sampling other processes over time.
//!
//! The kernel's samples are cheap, but hold only the youngest part of a stack. A thread that is
//! stopped shows all of it. [`session`] chooses between the two for each thread.

mod by_stopping;
mod cut_short;
mod family;
mod held;
mod outlet;
mod recorder;
mod session;
mod sleeper;
mod summary;

pub use recorder::Recorder;
pub use summary::Summary;
