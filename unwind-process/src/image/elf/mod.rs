//! The ELF file format.

pub(crate) mod headers;
pub(crate) mod symbols;
