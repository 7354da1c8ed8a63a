//! A machine that runs code symbolically, along many paths.

pub(crate) mod explorer;
pub(crate) mod path;
pub(crate) mod shape;
pub(crate) mod state;
pub(crate) mod tracker;
pub(crate) mod value;

pub(crate) mod pending;
pub(crate) mod visited;
