//! The ELF file format.

mod headers;
mod sections;
mod symbols;

pub(super) use headers::{MAGIC, parse, parse_loaded};
