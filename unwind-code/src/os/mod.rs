//! What code analysis knows about operating systems.

pub(crate) mod linux;
