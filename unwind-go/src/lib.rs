//! Unwinds and names Go code by its `.gopclntab`, for Go 1.16 and later on x86-64 and AArch64.
//!
//! A [`Pclntab`] is found among the loaded parts of a file, whatever its format. It lists the
//! [`Function`]s, with their lines and inlined calls, and [`Pclntab::loaded_at`] makes an unwinder
//! of it. Nothing here allocates.
//!
//! ```no_run
//! use unwind_core::{FileAddress, LoadBias};
//! use unwind_go::Pclntab;
//!
//! # let (read_only, writable): (&[u8], &[u8]) = (&[], &[]);
//! let segments = [(FileAddress::new(0x40_0000), read_only), (FileAddress::new(0x58_0000), writable)];
//! let table = Pclntab::find(&segments)?;
//!
//! let address = FileAddress::new(0x47_1234);
//! for place in table.function_at(address).iter().flat_map(|it| it.source_at(address)) {
//!     println!("{} {:?}:{:?}", place.function(), place.file(), place.line());
//! }
//! let unwinder = table.loaded_at(LoadBias::new(0));
//! # Ok::<(), unwind_go::Error>(())
//! ```
//!
//! # Two stacks
//!
//! The runtime does some of a goroutine's work on its thread's system stack, where C code runs too.
//! A walk goes on from one to the other if its [memory](unwind_core::Memory) holds both, and the
//! runtime's records of the thread. Otherwise it ends with
//! [`OtherStack`](unwind_core::Cause::OtherStack). It needs all the first frame's registers for this.
//!
//! # Limits
//!
//! - Go 1.16 on x86-64 keeps the present goroutine in no register. There a walk crosses calls to
//!   and from C, but stops at the runtime's other switches.
//! - Go 1.16 and 1.17 put pointers in the table itself. If the linker leaves those to the loader,
//!   as lld does in a position-independent file, the table is refused.
//! - The signal trampoline is left to another unwinder, such as `unwind_code::SignalFrames`.

#![no_std]
#![forbid(unsafe_code)]
#![deny(missing_docs)]

mod rules;
mod runtime;
mod table;
mod unwinder;

pub use table::{Error, Function, Pclntab, SourcePlace};
#[doc(no_inline)]
pub use unwind_core;
pub use unwinder::Go;
