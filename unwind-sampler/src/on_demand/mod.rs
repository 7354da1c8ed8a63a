//! Walks that need no [`init`](crate::init), for a library that stands in for another unwinder.
//!
//! They set themselves up at the first call, and survey the process again when they meet code that
//! they do not know. For that they use Rust's global allocator, on a stack of their own and with
//! every signal blocked, and they never make the C library allocate or lock. So **a signal handler
//! or `malloc` may call them if the global allocator is safe there**, which the default one is not.
//!
//! ```
//! use unwind_sampler::{on_demand, registers_here};
//!
//! let mut addresses = [0; 64];
//! let count = on_demand::callers(&mut addresses)?;
//!
//! let mut cursor = on_demand::Cursor::new(&registers_here());
//! let mut steps = 0;
//! while cursor.step()?.is_continue() {
//!     steps += 1;
//! }
//! assert_eq!(steps, count);
//! # Ok::<(), unwind_sampler::Unavailable>(())
//! ```

mod addresses;
mod cursor;
mod mapping;
mod survey;

pub use self::addresses::{addresses, callers};
pub use self::cursor::Cursor;
pub use self::mapping::with_mapping_at;

/// Takes the `pthread` key under which walks remember each thread's stack. Call it when your library is
/// loaded: once the host has taken glibc's first 32 keys, the kernel has to copy every stack.
pub fn reserve_thread_key() {
    crate::os::ThreadNotes::set_up();
}
