//! The clock that perf events and jitdumps can share.

/// The nanoseconds of `CLOCK_MONOTONIC`.
pub(crate) fn now() -> u64 {
    // SAFETY: zeroes are a valid `timespec`, and the call only fills it in.
    let time = unsafe {
        let mut time: libc::timespec = std::mem::zeroed();
        libc::clock_gettime(libc::CLOCK_MONOTONIC, &mut time);
        time
    };
    time.tv_sec as u64 * 1_000_000_000 + time.tv_nsec as u64
}
