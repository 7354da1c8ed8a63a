//! Clocks, in nanoseconds.

use std::sync::OnceLock;
use std::time::Instant;

/// The monotonic clock, by which samples are timed.
pub(crate) fn now() -> u64 {
    static ORIGIN: OnceLock<Instant> = OnceLock::new();
    ORIGIN.get_or_init(Instant::now).elapsed().as_nanos() as u64
}

/// For the cost of a short job. Real time must do, since Windows may count CPU time in steps of 16 ms.
pub(crate) fn own_cpu_time() -> u64 {
    now()
}
