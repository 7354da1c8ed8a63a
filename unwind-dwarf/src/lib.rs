//! Unwinds stacks by DWARF call frame information: `.eh_frame`, with or without `.eh_frame_hdr`,
//! and `.debug_frame`, for x86-64, AArch64, ARM, i686 and RISC-V on any host.
//!
//! It works from section bytes alone, and a walk does not allocate, lock or panic.
//!
//! ```
//! use unwind_core::{Code, CodeSlices, FileAddress, LoadBias, Registers, StackSlice, Walk, Workspace, X86_64};
//! use unwind_dwarf::{AddressSize, CallFrameInfo};
//!
//! # let eh_frame: &[u8] = &[
//! #     14, 0, 0, 0, 0, 0, 0, 0, 1, 0, 1, 0x78, 16, 0x0c, 7, 8, 0x90, 1,
//! #     23, 0, 0, 0, 22, 0, 0, 0, 0, 0x10, 0, 0, 0, 0, 0, 0, 0x40, 0, 0, 0, 0, 0, 0, 0, 0x41, 0x0e, 16,
//! # ];
//! // This table has one function, at 0x1000, which starts by pushing a register.
//! let info = CallFrameInfo::eh_frame(eh_frame, FileAddress::new(0x3000), AddressSize::Bits64);
//! let dwarf = info.loaded_at(LoadBias::new(0x40_0000));
//!
//! let regions = [Code::module(0x40_1000..0x40_2000)];
//! let code = CodeSlices::new(&regions);
//! let bytes = [7, 0x40_1234_u64].map(u64::to_le_bytes).concat();
//! let stack = StackSlice::new(0x7000, &bytes);
//! let registers = Registers::<X86_64>::new(0x40_1008, 0x7000);
//!
//! let mut workspace = Workspace::new();
//! let walk = Walk::new(&dwarf, &code, &stack, &registers, &mut workspace);
//! assert!(walk.map(|frame| frame.address()).eq([0x40_1008, 0x40_1234]));
//! ```
//!
//! # Limits
//!
//! Past one of these, the step fails with [`BadTables`](unwind_core::Cause::BadTables).
//!
//! | What | Limit |
//! |---|---|
//! | Operations run by one expression | 1,000 |
//! | Values on an expression's stack | 64 |
//! | Nested `DW_CFA_remember_state` | 8 |
//! | A saved register's distance from the CFA, and an expression's from the section's start | 256 MiB |
//!
//! An index holds the functions within 2 GiB of the first. One at file address 0 is taken for
//! discarded code.

#![no_std]
#![forbid(unsafe_code)]
#![deny(missing_docs)]

#[cfg(feature = "alloc")]
extern crate alloc;

mod answer;
mod cie_cache;
mod constants;
mod describe;
mod detour;
mod entry;
mod export;
mod expression;
#[cfg(test)]
mod glibc_oracle;
mod index;
mod info;
mod landing;
mod program;
mod quirks;
mod reader;
mod row;
mod unwinder;

pub use info::{CallFrameInfo, eh_frame_address};
pub use reader::AddressSize;
#[doc(no_inline)]
pub use unwind_core;
pub use unwinder::{Dwarf, DwarfScratch};
