//! A running process.

pub(crate) mod code;
mod dump;
mod process;
mod stopping;

pub use process::Process;
