//! What depends on the operating system that a process ran under.

pub mod linux;
