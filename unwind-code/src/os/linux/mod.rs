//! Linux.

pub(crate) mod signal_frame;
