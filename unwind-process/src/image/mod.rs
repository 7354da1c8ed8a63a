//! Executables and libraries, described in terms that hold for every file format.
//!
//! Each format has a folder that turns a file's bytes into an [`Image`]. No code outside this
//! module knows which format a file had.

mod archive;
mod contents;
mod elf;
pub(crate) mod file;
mod formats;
mod section;
mod segment;
mod symbol;

pub(crate) use archive::parse_mapped;
pub(crate) use contents::Image;
pub(crate) use formats::{open, parse};
pub(crate) use section::SectionKind;
pub(crate) use segment::{Segment, mapped_segment};
pub(crate) use symbol::{Symbol, SymbolTable};
