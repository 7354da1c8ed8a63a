//! One call stack out of three: native frames, JIT frames, and labels with an interpreter's frames.
//!
//! A program pushes [`Label`]s on a [`LabelStack`]. A sampler copies them out as [`Labels`], gets
//! native frames from any unwinder, and a [`Merge`] intertwines the two by stack address.
//!
//! ```
//! use stack_merge::{Label, LabelStack, Merge};
//! use unwind_core::{Frame, FrameKind, Method, StackPointer, Stop};
//!
//! // In a program this is `label!("query", text: sql)`, which finds the address itself.
//! let stack = LabelStack::new();
//! let _query = stack.push(Label::new("query").with_text("SELECT 1").at(0x7f40));
//! let _script = stack.push(Label::interpreted("on_row", 12));
//!
//! // The sample: a copy of the labels, and the native frames, leaf first.
//! let mut buffer = [0; 1024];
//! let labels = stack.labels(&mut buffer);
//! let frame = |pc, sp, kind| Frame::new(pc, StackPointer::Exact(sp), kind, Method::Custom);
//! let frames = [
//!     frame(0x3000, 0x7e00, FrameKind::Instruction),
//!     frame(0x2000, 0x7f00, FrameKind::Return),
//!     frame(0x1000, 0x7f80, FrameKind::Return),
//! ];
//!
//! let merged = Merge::new(&frames, Stop::Complete).labels(labels);
//! let names: Vec<_> = merged.map(|frame| frame.to_string()).collect();
//! assert_eq!(names, ["0x1000", "0x2000", "query SELECT 1", "on_row", "0x3000"]);
//! ```
//!
//! Copying labels and merging neither allocate, lock nor panic, so a signal handler may do both.
//!
//! # Features
//!
//! `std` (default) gives every thread a label stack, and `LabelReader` to read it.

#![no_std]
#![deny(missing_docs, unsafe_code)]

#[cfg(feature = "std")]
extern crate std;

mod jit;
mod label;
mod label_stack;
mod labels;
mod macros;
mod merge;
mod merged_frame;
mod perf_name;
mod placement;
mod record;
#[cfg(feature = "std")]
mod thread;
#[cfg(feature = "std")]
#[allow(unsafe_code)]
mod thread_table;
mod word_stack;

pub use jit::{JitCode, JitFrame, JitFunction, Tier};
pub use label::Label;
pub use label_stack::{Guard, LabelStack};
pub use labels::Labels;
pub use merge::Merge;
pub use merged_frame::MergedFrame;
#[cfg(feature = "std")]
pub use thread::{LabelReader, current, switch_to};
#[doc(no_inline)]
pub use unwind_core;
