//! ELF core files.

mod file;
mod link_map;
mod modules;
mod notes;
mod program_headers;
mod segments;

pub use file::Core;
