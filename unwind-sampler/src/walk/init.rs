//! Makes ready what walks need.

use unwind_process::AddressSpace;

use super::{finish_analyses, pool};
use crate::arch::Native;
use crate::os::{own_stack, tracker};
use crate::world;

/// Makes everything that a walk needs, and surveys the process's code.
///
/// Call it before the first walk. With glibc 2.35 or later, walks find a library that is loaded
/// afterwards by themselves. With other C libraries, call it again after `dlopen`; with any, after
/// mapping code that you do not [register](crate::register_jit). Until then, walks stop at the new
/// code. Missing a `dlclose` does no harm.
///
/// It also finishes the code analyses that ran over a [budget](crate::Walker::with_analysis_budget).
/// A running [`Sampler`](crate::Sampler) does all of this by itself.
///
/// **Not for signal handlers or allocators.**
pub fn init() {
    own_stack::set_up();
    tracker::refresh();
    // The pool comes last, as a walk takes it for the sign that all is ready.
    pool::set_up(pool::has_room_to_make_slots);
    finish_analyses();
}

/// The same for a caller on a spare stack. It does not ask where the thread's own stack is, for
/// which the C library would allocate. If memory is short, it does nothing.
pub(crate) fn init_on_large_stack() {
    if pool::is_ready() || pool::would_fit() {
        own_stack::set_up();
        tracker::refresh();
        pool::set_up(|| true);
    }
}

/// This process's modules as they are now, to unwind or name stacks later. The result does not
/// change or become unsafe when libraries are unloaded. It lacks registered JIT ranges.
///
/// **Not for signal handlers or allocators.**
pub fn address_space() -> AddressSpace<Native> {
    init();
    world::current().map(|world| world.libraries.space.clone()).unwrap_or_default()
}
