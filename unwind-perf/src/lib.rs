//! Reads what `perf record` writes, and gives each sample with its process as it then was.
//!
//! ```no_run
//! use unwind_perf::unwind_core::{Frame, Workspace, X86_64};
//! use unwind_perf::{Options, Recording};
//!
//! let mut samples = Recording::open("perf.data")?.samples::<X86_64>(&Options::new())?;
//! let mut workspace = Workspace::new();
//! let mut buffer = [Frame::default(); 1024];
//! while let Some(sample) = samples.next_sample()? {
//!     let (frames, stop) = sample.unwind(&mut workspace, &mut buffer);
//!     println!("{}: {} frames, {stop}", sample.thread_name(), frames.len());
//! }
//! while let Some(warning) = samples.next_warning() {
//!     eprintln!("{warning}");
//! }
//! # Ok::<(), unwind_perf::Error>(())
//! ```
//!
//! Recordings of x86-64, AArch64, ARM, i686 and RISC-V open on any host. They may be files, pipes or
//! directories, compressed (feature `zstd`, on by default), cut short or unfinished. Generated code
//! gets its names from `perf-PID.map` and from jitdumps, with no `perf inject` step.
//!
//! A profiler that calls `perf_event_open` itself gives its records to [`LiveSamples`] instead.

#![deny(missing_docs, unsafe_code)]

mod counters;
mod cursor;
mod error;
mod files;
mod format;
mod holdback;
mod jit;
mod kernel;
mod live;
mod live_process;
mod options;
mod process;
mod recording;
mod registers;
mod replay;
mod sample;
mod samples;
mod tasks;

pub use error::{Error, Warning};
pub use format::event::Event;
pub use jit::{JitSymbol, JitSymbols};
pub use kernel::KernelFrame;
pub use live::LiveSamples;
pub use live_process::LiveProcess;
pub use options::Options;
pub use recording::Recording;
pub use sample::Sample;
pub use samples::Samples;
#[doc(no_inline)]
pub use {stack_merge, unwind_core, unwind_process};
