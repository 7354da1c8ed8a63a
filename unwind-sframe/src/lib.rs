//! Unwinds by SFrame tables of versions 1 to 3, on x86-64 and AArch64. Nothing here allocates.
//!
//! ```
//! use unwind_core::{FileAddress, LoadBias, RowKind, X86_64};
//! use unwind_sframe::Sframe;
//!
//! let section = [
//!     &[0xe2, 0xde, 2, 1, 3, 0, 0xf8, 0][..],                           // Version 2, for x86-64.
//!     [1, 2, 7, 0, 20].map(u32::to_le_bytes).as_flattened(),            // Its counts and offsets.
//!     [0x1000, 16, 0, 2, 0].map(u32::to_le_bytes).as_flattened(),       // A function with two rows:
//!     &[0, 0x03, 8, 1, 0x05, 16, 0xf0],                                 // before and after `push %rbp`.
//! ]
//! .concat();
//! let table = Sframe::new(&section, FileAddress::new(0))?;
//!
//! let row = table.rows_at::<X86_64>(FileAddress::new(0x1000)).last().unwrap();
//! let RowKind::Rule(rule) = row.kind() else { panic!() };
//! assert_eq!(rule.display::<X86_64>().to_string(), "sp = rsp+16, ra = [sp-8], rbp = [sp-16]");
//!
//! let unwinder = table.loaded_at(LoadBias::new(0x5555_0000_0000));
//! # Ok::<(), unwind_sframe::Error>(())
//! ```
//!
//! # Limits
//!
//! - SFrame gives only SP, the frame pointer and the return address. If an older frame needs another
//!   register, the walk ends there.
//! - It is made from the compiler's directives for DWARF. On AArch64 those may lag behind the code,
//!   which `unwind_code::Corrected` makes up for.
//! - Before version 3, the assembler leaves out a function that realigns its stack.
//! - A signal trampoline is left to another unwinder, such as `unwind_code::SignalFrames`.

#![no_std]
#![forbid(unsafe_code)]
#![deny(missing_docs)]

mod bytes;
mod error;
mod function;
mod recipe;
mod table;
mod unwinder;

pub use error::Error;
pub use table::Sframe;
#[doc(no_inline)]
pub use unwind_core;
