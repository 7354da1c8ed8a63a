//! From an address in a module to functions, files and lines.

mod demangle;
mod dwarf;
mod dynamic;
#[cfg(feature = "go")]
mod go;
mod location;
mod module_names;
#[cfg(feature = "pe")]
mod msvc;
mod nesting;
#[cfg(feature = "pdb")]
mod pdb;
mod plt;
mod sections;
mod source_frame;
mod split_dwarf;
mod symbolizer;
mod symbols;

pub use location::{Function, Location};
pub use symbolizer::Symbolizer;
