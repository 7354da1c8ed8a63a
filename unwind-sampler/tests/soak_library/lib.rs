//! The soak, as a library for the `live` test to load.

#![allow(clippy::undocumented_unsafe_blocks, reason = "these call C as its manual says")]

#[path = "../live/allocator.rs"]
mod allocator;
#[path = "../live/assembly.rs"]
mod assembly;
#[path = "../live/fork_handlers.rs"]
mod fork_handlers;
#[path = "../live/soak_workload.rs"]
mod soak_workload;

use std::ffi::{CStr, c_char};

/// Whether it passed.
///
/// # Safety
///
/// `fixture` must be a C string.
#[unsafe(no_mangle)]
pub unsafe extern "C" fn soak(fixture: *const c_char) -> bool {
    // SAFETY: the caller's promise.
    soak_workload::run(Some(unsafe { CStr::from_ptr(fixture) }))
}

/// Leaves this library's handler installed.
#[unsafe(no_mangle)]
pub extern "C" fn start_and_stop() {
    // On another thread, since glibc unloads no library that has thread-local destructors to run.
    let start = || drop(unwind_sampler::Sampler::start(unwind_sampler::Options::new()).unwrap());
    std::thread::spawn(start).join().unwrap();
}
