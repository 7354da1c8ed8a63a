//! The one walk.
//!
//! [`general`] can make any step, and alone decides that a walk has failed. [`fast`] makes the
//! common steps from cached rules. [`output`] uses the two in turn to hand out frames.

mod all_registers;
pub(crate) mod bookmark;
mod by_address;
mod checkpoint;
mod fast;
pub(crate) mod general;
mod output;
pub(crate) mod workspace;
