//! The Mach-O file format of macOS, and the files that hold several such images.

pub(super) mod fat;
mod headers;
mod shared_cache;
mod symbols;

pub(super) use headers::{MAGIC, parse, parse_loaded};
pub(crate) use shared_cache::SharedCache;
