//! The C API of the unwind toolkit. It has no Rust API.
//!
//! ```sh
//! scripts/install-c /usr/local
//! cc program.c $(pkg-config --cflags --libs unwind-c)
//! ```
//!
//! `include/unwind_c.h` is the reference. It is generated from this crate, so types have their C
//! names here, and their comments speak to C programmers. The rules at its top are the safety
//! contract of every function.

#![allow(non_camel_case_types, reason = "types have their C names")]
#![allow(unreachable_pub, reason = "`pub` marks what goes into the header")]

mod boundary;
mod copied;
mod frame;
mod names;
mod stack_bounds;
// The targets of `unwind-sampler`.
#[cfg(all(
    any(target_os = "linux", target_os = "android", target_os = "macos", windows),
    any(
        all(target_arch = "x86_64", target_pointer_width = "64"),
        all(target_arch = "aarch64", target_pointer_width = "64"),
        all(any(target_arch = "arm", target_arch = "x86", target_arch = "riscv64"), unix)
    ),
    target_endian = "little"
))]
mod this_process;
mod trace;
