//! Firmware that prints a backtrace from its SysTick and fault handlers, with no allocator.
//!
//! It interrupts a small program at each of its instructions, on the main stack and then as a task, and
//! ends with a fault. `scripts/run-firmware` builds it for a Cortex-M4 and runs it under qemu.

#![cfg_attr(target_os = "none", no_std, no_main)]

#[cfg(target_os = "none")]
mod backtrace;
#[cfg(target_os = "none")]
mod board;
#[cfg(target_os = "none")]
mod handlers;
#[cfg(target_os = "none")]
mod program;

#[cfg(not(target_os = "none"))]
fn main() {
    eprintln!("this is firmware; scripts/run-firmware builds and runs it");
}
