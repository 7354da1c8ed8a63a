//! macOS. **It is compiled, and has not been run.**

pub(super) mod context;
pub(super) mod libraries;
pub(super) mod memory;
pub(super) mod signal_mask;
pub(super) mod suspend;
pub(crate) mod thread;
