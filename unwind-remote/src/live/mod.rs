//! A running process.

pub(crate) mod code;
mod copies;
mod dump;
mod process;
mod stopping;
pub(crate) mod walk;

pub use process::Process;
