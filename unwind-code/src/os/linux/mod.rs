//! Linux.

pub(crate) mod signal_frame;
pub(crate) mod system_calls;
pub(crate) mod vsyscall;
