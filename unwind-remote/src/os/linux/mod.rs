//! Linux: `/proc`, ptrace and perf events.

#![allow(unsafe_code)]

pub(crate) mod clock;
pub(crate) mod memory;
mod native;
pub(crate) mod perf_events;
pub(crate) mod proc;
pub(crate) mod ptrace;
mod ring;

pub(crate) use native::Native;
