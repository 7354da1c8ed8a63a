//! The one walk.

mod checkpoint;
pub(crate) mod general;
pub(crate) mod workspace;
