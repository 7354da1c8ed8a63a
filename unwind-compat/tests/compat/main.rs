//! Runs C and C++ programs against the shared library.

#![cfg(all(target_os = "linux", target_env = "gnu"))]

mod build;
mod first_call;
mod libunwind;
#[cfg(target_arch = "x86_64")]
mod profilers;
