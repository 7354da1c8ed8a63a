//! What a sampler must do on every system.
//!
//! Under Linux they run twice: by signals as a test of their own, and by suspension among the crate's
//! unit tests.

#![allow(clippy::undocumented_unsafe_blocks, reason = "these call the system as its manual says")]

mod chains;
#[path = "../../examples/support/codegen.rs"]
mod codegen;
mod soak;
mod support;
mod threads;
#[cfg(all(windows, target_arch = "x86_64"))]
mod windows;
