//! The vocabulary: frames, rules, registers, memory and code. Nothing here walks a stack.

pub(crate) mod address;
pub(crate) mod code_map;
pub(crate) mod code_slices;
pub(crate) mod frame;
pub(crate) mod memory;
pub(crate) mod registers;
pub(crate) mod return_site;
pub(crate) mod rule;
pub(crate) mod stop;
pub(crate) mod version;
