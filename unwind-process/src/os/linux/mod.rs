//! How Linux describes the mappings of a process.

pub(crate) mod vdso;
