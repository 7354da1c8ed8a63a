//! Linux.

pub(crate) mod signal_frame;
pub(crate) mod system_calls;
