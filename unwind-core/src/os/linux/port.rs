//! What differs between Linux on one architecture and Linux on another.

use super::layout::RegisterLayout;

pub(crate) struct Port {
    pub(super) signal_context: RegisterLayout,
    pub(super) perf_sample: RegisterLayout,
    pub(super) thread_status: RegisterLayout,
    /// Whether the code starts with the system call that returns from a signal handler.
    pub(crate) returns_from_signal: fn(code: &[u8], is_thumb: bool) -> bool,
    /// Whether the stub that glibc's `makecontext` gives a fiber starts between the two.
    pub(crate) starts_context: fn(before: &[u8], after: &[u8], is_thumb: bool) -> bool,
}

/// The first two words of the code. One that is not there is zero.
pub(super) fn first_two_words(code: &[u8]) -> [u32; 2] {
    [code.first_chunk(), code.get(4..).and_then(<[u8]>::first_chunk)]
        .map(|bytes| bytes.map_or(0, |bytes| u32::from_le_bytes(*bytes)))
}
