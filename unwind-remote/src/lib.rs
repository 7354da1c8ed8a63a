//! The stacks of another process.
//!
//! - [`Core`] reads an ELF core file, on any host.
//! - `Process` stops the threads of a running process, on Linux.
//! - `Recorder` samples a command or a running process over time, on Linux.
//!
//! Each of them gives [`Stack`]s, whatever the architecture of the process.
//!
//! ```no_run
//! use unwind_remote::{Core, Options};
//!
//! let warnings = Core::open("core")?.for_each_stack(&Options::new(), |stack| {
//!     println!("thread {}: {}", stack.tid(), stack.stop());
//!     for frame in stack.frames() {
//!         let module = stack.mapping_at(frame.lookup_address()).map(|it| it.module().path());
//!         println!("  {:#x} {module:?}", frame.address());
//!     }
//! });
//! # Ok::<(), unwind_remote::Error>(())
//! ```
//!
//! The feature `profile`, on by default, adds stacks to a profile of `unwind-profile`. The `record`
//! example is a whole profiler.

#![deny(missing_docs, unsafe_code)]

mod core_file;
mod error;
#[cfg(target_os = "linux")]
mod live;
#[cfg(target_os = "linux")]
mod os;
#[cfg(target_os = "linux")]
mod record;
mod stack;
mod thread;
mod walker;

pub use core_file::Core;
pub use error::{Error, Warning};
#[cfg(target_os = "linux")]
pub use live::Process;
#[cfg(target_os = "linux")]
pub use record::{Recorder, Summary};
pub use stack::Stack;
pub use thread::Thread;
#[doc(no_inline)]
pub use unwind_perf::Options;
#[cfg(feature = "profile")]
#[doc(no_inline)]
pub use unwind_profile;
#[doc(no_inline)]
pub use {stack_merge, unwind_core, unwind_perf, unwind_process};
