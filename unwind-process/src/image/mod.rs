//! Executables and libraries as files.

pub(crate) mod elf;
pub(crate) mod file;
pub(crate) mod segment;
