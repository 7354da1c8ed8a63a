//! A machine that runs code symbolically, along many paths.

pub(crate) mod explorer;
pub(crate) mod pending;
pub(crate) mod state;
