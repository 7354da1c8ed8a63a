//! Reading this process's memory without faulting.

#[path = "../os/linux/memory.rs"]
pub(crate) mod checked;
#[path = "../walk/live_stack.rs"]
mod live_stack;
#[path = "../os/linux/own_stack.rs"]
mod own_stack;

pub use live_stack::{LiveStack, StackCopy, copy_stack};
pub(crate) use own_stack::{StartingSp, own_stack, set_up};
