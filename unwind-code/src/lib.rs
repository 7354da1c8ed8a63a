//! Finds a frame's caller by reading machine code: A32, Thumb-2, AArch64, x86 and RISC-V.
//!
//! The code is run symbolically: forward from the frame's address until it returns, or along every
//! path of its function, which gives a row for each instruction. This needs no tables, frame pointers
//! or symbols, and allocates nothing. An answer that rests on a heuristic is marked as a
//! [guess](unwind_core::Frame::is_guessed).
//!
//! It follows at most 2,048 instructions forward and 262,144 through a function, and looks at most
//! 128 KiB back for a prologue. The scratch keeps the rows of recent functions, and a walk goes on
//! with a function for which an earlier one's budget ran out.
//!
//! - [`CodeAnalysis`] unwinds code that has no tables.
//! - [`Exact`] makes an unwinder that is exact at call sites exact at every instruction.
//! - [`Corrected`] does the same, more cheaply, for tables that lag only in prologues and epilogues.
//! - [`SignalFrames`] steps through Linux's signal trampolines. The first two include it.
//! - [`Stages`] offers the parts of all these one by one, for a chain with several kinds of table.
//! - [`straight_line`] reads the short functions in which a runtime switches stacks.
//! - [`function_end`] says where a function ends, for a symbol that has no size.
//!
//! ```
//! use unwind_code::CodeAnalysis;
//! use unwind_core::*;
//!
//! let bytes = [
//!     0xe8, 0x01, 0, 0, 0, // 0x1000: call 0x1006
//!     0xf4,                // 0x1005: hlt
//!     0x53,                // 0x1006: push %rbx
//!     0x5b,                // 0x1007: pop %rbx    <- the sample
//!     0xc3,                // 0x1008: ret
//! ];
//! let regions = [Code::module(0x1000..0x1009).with_bytes(&bytes)];
//! let code = CodeSlices::new(&regions);
//! let words = [0, 0x1005_u64].map(u64::to_le_bytes).concat();
//! let stack = StackSlice::new(0x7000, &words);
//! let registers = Registers::<X86_64>::new(0x1007, 0x7000);
//!
//! let mut workspace = Workspace::inline();
//! let unwinder = CodeAnalysis::new();
//! let caller = Walk::new(&unwinder, &code, &stack, &registers, &mut workspace).nth(1).unwrap();
//! assert_eq!((caller.address(), caller.sp()), (0x1005, StackPointer::Exact(0x7010)));
//! ```
//!
//! Each instruction set is a feature: `arm`, `aarch64`, `i686`, `riscv` and `x86-64`, all on
//! by default. Code in a
//! set whose feature is off is treated as code whose bytes are not known. The feature `alloc`
//! adds `rows_by_analysis` and `rows_of_unwinder`, which make the rows of whole modules.
//!
//! Unoptimised, the x86-64 decoder can take over 200 KiB of stack. Optimise it before it runs on a
//! small one.

#![no_std]
#![forbid(unsafe_code)]
#![deny(missing_docs)]

#[cfg(feature = "alloc")]
extern crate alloc;
#[cfg(test)]
extern crate std;

#[cfg(feature = "alloc")]
mod export;
mod function;
mod generated;
mod heuristics;
mod infer;
mod isa;
mod machine;
mod os;
mod scratch;
mod stages;
pub mod straight_line;
mod unwinders;

#[cfg(feature = "alloc")]
pub use export::{rows_by_analysis, rows_of_unwinder};
pub use heuristics::function_end::function_end;
pub use scratch::Scratch;
pub use stages::Stages;
#[doc(no_inline)]
pub use unwind_core;
pub use unwinders::{CodeAnalysis, Corrected, Exact, SignalFrames};
