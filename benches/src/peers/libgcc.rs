//! libgcc's `_Unwind_Backtrace`, which glibc's `backtrace` and Rust's standard library use.

use std::ffi::{c_int, c_void};

use super::interface::{MAX_FRAMES, Tracer};

const CONTINUE: c_int = 0;
const END_OF_STACK: c_int = 5;

unsafe extern "C" {
    fn _Unwind_Backtrace(
        each: extern "C" fn(*mut c_void, *mut c_void) -> c_int,
        state: *mut c_void,
    ) -> c_int;
    fn _Unwind_GetIP(context: *mut c_void) -> u64;
}

struct Libgcc {
    addresses: Vec<u64>,
    depth: usize,
}

pub(super) fn tracer() -> Result<Box<dyn Tracer>, &'static str> {
    Ok(Box::new(Libgcc { addresses: Vec::with_capacity(MAX_FRAMES), depth: 0 }))
}

extern "C" fn each_frame(context: *mut c_void, state: *mut c_void) -> c_int {
    // SAFETY: libgcc passes its own context, and the state that `trace` gave it.
    let (address, this) = unsafe { (_Unwind_GetIP(context), &mut *state.cast::<Libgcc>()) };
    this.addresses.push(address);
    if this.addresses.len() < this.depth { CONTINUE } else { END_OF_STACK }
}

impl Tracer for Libgcc {
    #[inline(never)]
    fn trace(&mut self, depth: usize) -> usize {
        self.addresses.clear();
        self.depth = depth;
        // SAFETY: `each_frame` takes the state for what it is.
        unsafe { _Unwind_Backtrace(each_frame, (&raw mut *self).cast()) };
        self.addresses.len()
    }

    fn address(&self, index: usize) -> u64 {
        self.addresses[index]
    }
}
