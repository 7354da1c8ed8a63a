//! A sampling profiler: what is the same on every system.
//!
//! The system interrupts threads, and each puts its own stack in the [`Session`]'s queue. The
//! [`collector`] runs on a thread of its own, and [gathers](gather) them into samples.

mod collector;
mod control;
mod gather;
mod options;
mod pace;
mod ration;
mod recording;
mod session;

pub use self::control::Sampler;
pub use self::options::{Clock, Options};
pub(crate) use self::pace::Pace;
pub use self::recording::{Losses, Recording, Sample};
pub(crate) use self::session::Session;
