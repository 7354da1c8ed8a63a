//! The PE file format of Windows.

mod headers;
mod symbols;

pub(super) use headers::{MAGIC, parse, parse_loaded};
