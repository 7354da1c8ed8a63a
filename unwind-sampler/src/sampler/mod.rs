//! A sampling profiler: what is the same on every system.
//!
//! The system interrupts threads, and each puts its own stack in the [`Session`]'s queue; or else
//! they are sampled by `suspension`. The [`collector`] runs on a thread of its own, and [gathers](gather) them into samples.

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
#[cfg(any(windows, target_os = "macos", test))]
pub(crate) use self::{ration::RationedJob, session::RawSample};
#[cfg(not(any(windows, target_os = "macos", test)))]
use crate::os::{Interrupts, ThreadFollower};
#[cfg(any(windows, target_os = "macos", test))]
use crate::suspension::{Interrupts, ThreadFollower};
