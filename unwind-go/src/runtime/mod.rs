//! What the runtime does to stacks that its table does not say, from its `asm_*.s` and
//! `traceback.go`.

mod clone;
mod injected;
mod role;
mod switches;
mod thread;

pub(crate) use clone::caller_of_clone;
pub(crate) use injected::interrupted_caller;
pub(crate) use role::{Role, gives_up_the_goroutine};
pub(crate) use switches::{STASHED_LINK, caller_after_switch};
pub(crate) use thread::goroutine_register;
