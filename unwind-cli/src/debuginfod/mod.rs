//! Debug files and binaries from debuginfod: from its clients' shared cache, or from its servers.

mod cache;
mod client;
#[cfg(feature = "debuginfod")]
mod servers;

pub(crate) use client::Debuginfod;
