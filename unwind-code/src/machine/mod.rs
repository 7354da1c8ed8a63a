//! A machine that runs code symbolically, along many paths.

pub(crate) mod explorer;
pub(crate) mod path;
pub(crate) mod state;
pub(crate) mod value;

mod pending;
mod visited;
