//! The library as C programs see it.

#![cfg(all(target_os = "linux", target_env = "gnu"))]

mod build;
mod header;
mod installed;
mod running;
