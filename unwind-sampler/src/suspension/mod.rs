//! Sampling from outside: the sampler's thread stops another, copies it, lets it go on, and then
//! walks the copy. It needs only [`Thread`](crate::os::interface::Thread) of the system.
//!
//! Windows and macOS are sampled in this way. So is Linux in this crate's unit tests.

mod follower;
mod interrupts;
mod watched;

pub(crate) use self::follower::ThreadFollower;
pub(crate) use self::interrupts::Interrupts;
