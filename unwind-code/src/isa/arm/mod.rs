//! The two instruction sets of 32-bit ARM.

pub(crate) mod a32;
pub(crate) mod thumb;

mod builder;
