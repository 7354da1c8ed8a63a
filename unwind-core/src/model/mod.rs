//! The vocabulary: frames, rules, registers, memory and code. Nothing here walks a stack.

pub(crate) mod address;
pub(crate) mod code_map;
pub(crate) mod code_slices;
pub(crate) mod frame;
pub(crate) mod frame_kind;
pub(crate) mod memory;
pub(crate) mod method;
mod named_enum;
pub(crate) mod registers;
pub(crate) mod return_site;
pub(crate) mod row;
pub(crate) mod rule;
mod rule_text;
pub(crate) mod stop;
pub(crate) mod version;
