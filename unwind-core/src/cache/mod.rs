//! The rule cache, and all the bit-packing that keeps it small and quick.

pub(crate) mod frame_word;
pub(crate) mod owners;
pub(crate) mod packed_rule;
pub(crate) mod plan;
pub(crate) mod records;
pub(crate) mod store;
pub(crate) mod table;
