//! Ways to share data without a lock.
//!
//! This crate has no lock at all. A signal handler cannot wait for one, and whoever held one while
//! it allocated could deadlock with a fork handler of the host's, or leave it locked in a child.

mod id_map;
mod pile;
mod published;
mod queue;

use std::time::{Duration, Instant};

pub(crate) use self::id_map::IdMap;
pub(crate) use self::pile::Pile;
pub(crate) use self::published::Published;
pub(crate) use self::queue::Queue;

/// Waits for another thread to finish a short job, but for at most a second, since that thread may
/// be waiting for the caller in turn.
pub(crate) fn wait_briefly_until(is_done: impl Fn() -> bool) {
    let deadline = Instant::now() + Duration::from_secs(1);
    while !is_done() && Instant::now() < deadline {
        std::thread::sleep(Duration::from_micros(50));
    }
}
