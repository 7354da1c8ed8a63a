//! Builds a C program in many ways, and unwinds the stack that it prints.

#![cfg(all(
    target_os = "linux",
    target_env = "gnu",
    any(target_arch = "x86_64", target_arch = "aarch64")
))]

mod allocation;
mod files;
mod functions;
mod linkers;
mod mappings;
mod methods;
mod program;
#[cfg(all(feature = "macho", feature = "pe"))]
mod roots;
#[cfg(target_arch = "x86_64")]
mod rows;
