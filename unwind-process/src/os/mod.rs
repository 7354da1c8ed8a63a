//! What depends on the operating system that a process ran under.

pub(crate) mod linux;
