//! Reading this process's memory without faulting.

pub(crate) mod checked;
mod live_stack;
mod own_stack;

pub use live_stack::{LiveStack, StackCopy, copy_stack};
pub(crate) use own_stack::{StartingSp, own_stack, set_up};
