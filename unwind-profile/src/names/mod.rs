//! From an address in a module to functions, files and lines.

mod demangle;
mod dwarf;
mod dynamic;
mod elf;
mod location;
mod module_names;
mod nesting;
mod plt;
mod split_dwarf;
mod symbolizer;
mod symbols;

pub use location::{Function, Location};
pub use symbolizer::Symbolizer;
