//! A drop-in for libunwind's local API. It has no Rust API.
//!
//! ```sh
//! cargo build --release -p unwind-compat
//! LD_PRELOAD=target/release/libunwind_compat.so heaptrack ./program
//! ```
//!
//! A program that was built against libunwind's headers works unchanged with this library preloaded,
//! or linked in libunwind's place. It needs Linux and glibc, on x86-64, AArch64 or 32-bit ARM.
//!
//! There is no set-up call. The first call may come from `malloc`, a constructor or a signal handler.
//! Resuming, setting registers and remote address spaces fail with libunwind's error codes.

#![cfg(all(
    target_os = "linux",
    target_env = "gnu",
    any(
        all(target_arch = "x86_64", target_pointer_width = "64"),
        all(target_arch = "aarch64", target_pointer_width = "64"),
        target_arch = "arm"
    ),
    target_endian = "little"
))]

mod address_space;
mod allocator;
mod arch;
mod backtrace;
mod cursor;
// libunwind has no exception functions on 32-bit ARM, and Rust's own tests need libgcc's.
#[cfg(not(any(target_arch = "arm", test)))]
mod exceptions;
mod export;
mod procedure;
mod refused;
mod registers;
mod status;

#[global_allocator]
static ALLOCATOR: allocator::PageAllocator = allocator::PageAllocator::new();

#[used]
#[unsafe(link_section = ".init_array")]
static AT_LOAD: extern "C" fn() = at_load;

/// All else waits for the first walk, since many processes that inherit a preload never make one.
extern "C" fn at_load() {
    unwind_sampler::on_demand::reserve_thread_key();
}
