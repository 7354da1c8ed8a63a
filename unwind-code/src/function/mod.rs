//! Whole functions, followed once from their entries over all their branches, into rows.
//!
//! The code does not say which calls return. To go on after one that never does leads into code for
//! another frame, so each path is judged by how it ends. One that returns with the frame gone
//! exactly, or joins such a path, is proved. One that contradicts them is cut back to a call.

pub(crate) mod entry;
pub(crate) mod guide;
pub(crate) mod rows;
pub(crate) mod search;
pub(crate) mod store;

mod calls;
mod exits;
mod gaps;
mod progress;
mod tracer;
mod trail;
