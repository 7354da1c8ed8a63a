//! One file for each kind of row in the table.

pub(crate) mod cached_steps;
pub(crate) mod drop_in;
pub(crate) mod frame_pointers;
mod hot_stack;
pub(crate) mod jit;
pub(crate) mod labels;
pub(crate) mod live;
pub(crate) mod methods;
pub(crate) mod other_systems;
pub(crate) mod recorded;
mod replay;
pub(crate) mod signal;
pub(crate) mod slowest_handler;
pub(crate) mod start_up;
pub(crate) mod tool;
