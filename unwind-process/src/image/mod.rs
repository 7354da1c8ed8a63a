//! Executables and libraries, described in terms that hold for every file format.
//!
//! Each format has a folder that turns a file's bytes into an [`Image`]. No code outside this
//! module knows which format a file had.

mod archive;
mod contents;
mod elf;
pub(crate) mod file;
mod formats;
mod ids;
#[cfg(feature = "macho")]
mod macho;
#[cfg(feature = "pe")]
mod pe;
mod section;
mod segment;
mod symbol;
mod wanted;

pub(crate) use archive::{open, parse};
pub(crate) use contents::{IdScheme, Image};
pub(crate) use formats::parse_loaded;
pub(crate) use ids::PERF_BUILD_ID_LENGTH;
#[cfg(feature = "macho")]
pub(crate) use macho::SharedCache;
pub(crate) use section::SectionKind;
pub(crate) use segment::{Segment, mapped_segment};
pub(crate) use symbol::{NamedAddress, Symbol, SymbolTable};
pub(crate) use wanted::Wanted;
