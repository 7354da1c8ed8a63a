//! Backtraces and a sampling profiler for this process, safe in a signal handler.
//!
//! It needs no frame pointers, no `perf` and no privileges.
//!
//! ```
//! use unwind_sampler::{Options, Sampler, label};
//!
//! let sampler = Sampler::start(Options::new())?;
//! {
//!     label!("counting");
//!     std::hint::black_box((0..1_000_000u64).map(std::hint::black_box).sum::<u64>());
//! }
//! let recording = sampler.stop();
//! for sample in recording.samples() {
//!     println!("{:?} in {:?}", sample.weight(), sample.stack());
//! }
//! # Ok::<(), Box<dyn std::error::Error>>(())
//! ```
//!
//! | You want | Take | In a handler or an allocator |
//! |---|---|---|
//! | A profile | [`Sampler`] | no |
//! | The stack here | [`Stack::capture`] | no |
//! | Addresses, from here or from a signal's context | [`init`], then [`backtrace`] or [`walk`] | yes |
//! | The same within a budget, or without a buffer | [`init`], then [`Walker`] | yes |
//! | The same with labels and JIT names | [`init`], then [`Capture`] | yes |
//! | To unwind later | [`copy_stack`] now, [`address_space`] later | the first |
//! | A walk of your own | [`LiveStack`], [`address_space`] | the first |
//! | No set-up, for a library with an allocator of its own | `on_demand`, under Linux | if that allocator allows |
//! | The smallest program, where all code has tables | `TableWalker`, under Linux | yes |
//! | Generated code in stacks | [`register_jit`], [`resume_point`] | no |
//!
//! The default feature `profile` adds `Recording::to_profile`, which leads to flame graphs and other
//! files, and `Stack::names`.
//!
//! It supports Linux, Android, Windows and macOS on x86-64 and AArch64, and the first two on 32-bit
//! ARM, i686 and riscv64. On other targets it is empty. Under Linux a signal makes each thread take
//! its own samples. Elsewhere the sampler's thread stops it, copies its stack, and walks the copy.
//!
//! Windows on x86-64 is tested under Wine. **macOS, and Windows on ARM64, are compiled and have not
//! been run.**

#![cfg(all(
    any(target_os = "linux", target_os = "android", target_os = "macos", windows),
    any(
        all(target_arch = "x86_64", target_pointer_width = "64"),
        all(target_arch = "aarch64", target_pointer_width = "64"),
        all(any(target_arch = "arm", target_arch = "x86", target_arch = "riscv64"), unix)
    ),
    target_endian = "little"
))]
#![deny(missing_docs)]
#![cfg_attr(
    any(windows, target_os = "macos", test),
    allow(dead_code, reason = "shared types have parts that only sampling by signals uses")
)]

mod arch;
mod error;
mod jit;
#[cfg(any(target_os = "linux", target_os = "android"))]
pub mod on_demand;
mod os;
#[cfg(feature = "profile")]
mod profile;
mod sampler;
mod stack;
#[cfg(any(windows, target_os = "macos", test))]
mod suspension;
mod sync;
mod threads;
mod walk;
mod world;

pub use arch::{Native, registers_here};
pub use error::{Error, Unavailable};
pub use jit::{JitRange, register_jit, resume_point, unregister_jit};
pub use os::registers_from_context;
pub use sampler::{Clock, Losses, Options, Recording, Sample, Sampler};
pub use stack::Stack;
#[doc(no_inline)]
pub use stack_merge::{self, label};
pub use threads::{ThreadId, register_thread, unregister_thread};
#[doc(no_inline)]
pub use unwind_core::{self, Frame, Stop};
#[doc(no_inline)]
pub use unwind_process::{self, AddressSpace, Mapping};
#[cfg(feature = "profile")]
#[doc(no_inline)]
pub use unwind_profile;
#[cfg(any(target_os = "linux", target_os = "android"))]
pub use walk::TableWalker;
pub use walk::{
    Capture, LiveStack, StackCopy, Walker, address_space, backtrace, copy_stack, init, walk,
};

// The tests that every system must pass. Here they sample Linux by suspension.
#[cfg(all(test, target_os = "linux", target_arch = "x86_64", feature = "profile"))]
#[path = "../tests/portable/main.rs"]
mod portable_tests;
#[cfg(test)]
extern crate self as unwind_sampler;
