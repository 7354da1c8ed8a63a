//! Unwinds the stacks of a process from its ELF, PE and Mach-O files and their mappings, for
//! x86-64, AArch64, ARM, i686 and RISC-V on any host.
//!
//! Load each file as a [`Module`], tell an [`AddressSpace`] where it is mapped, and walk.
//!
//! ```
//! use unwind_core::{Frame, Registers, StackSlice, X86_64};
//! use unwind_process::{AddressSpace, LoadError, Module, Workspace};
//!
//! fn print_stack(registers: &Registers<X86_64>, stack_copy: &[u8]) -> Result<(), LoadError> {
//!     // 7f10a0026000-7f10a017b000 r-xp 00026000 fe:01 1234 /usr/lib/libc.so.6
//!     let mut space = AddressSpace::new();
//!     space.map_module(0x7f10_a002_6000..0x7f10_a017_b000, 0x26000, &Module::open("/usr/lib/libc.so.6")?)?;
//!
//!     // Keep the workspace: it holds the cache that makes later walks fast.
//!     let mut workspace = Workspace::new();
//!     let mut buffer = [Frame::default(); 256];
//!     let stack = StackSlice::new(registers.sp(), stack_copy);
//!     let (frames, stop) = space.walk(&stack, registers, &mut workspace).fill(&mut buffer);
//!     println!("{frames:#?} ({stop})");
//!     Ok(())
//! }
//! ```
//!
//! Everything that a walk needs is made ready when a module is loaded, so walks do not allocate,
//! lock or panic, and may run in a signal handler. The `copied_stack` example is a whole program.
//!
//! [`Module::rows`] gives a module's whole unwind table, to a profiler that unwinds elsewhere.
//!
//! # Features
//!
//! All are on by default. `pe` and `macho` load the files of Windows and of macOS, and `compression`
//! reads a compressed `.debug_frame`.
//!
//! # Limits
//!
//! Files are little-endian, and Mach-O files are 64-bit. A PE file has at most 256 sections, and a
//! Mach-O file as many segments.
//!
//! A compressed `.debug_frame` is ignored if it would grow past 512 MiB or
//! 1,024 times its size, or if the `compression` feature is off.
//!
//! [`function_at`](unwind_core::CodeMap::function_at) answers from symbols and from unwind tables.
//! In a module of over 8,192 symbols it asks the tables first, and only then scans the symbols.
//! Walks never scan so many: they use those symbols only where the module's tables are sparse.

#![deny(unsafe_code)]
#![deny(missing_docs)]
// Some of what an image holds comes from one file format only.
#![cfg_attr(not(all(feature = "macho", feature = "pe")), allow(dead_code))]

mod chain;
mod error;
mod image;
mod locate;
mod module;
mod one_method;
mod os;
mod rows;
mod runtimes;
mod space;
mod symbol_index;
mod tables;

pub use chain::{Scratch, Workspace, WorkspaceWith};
pub use error::{LoadError, LoadErrorKind};
pub use locate::{BuildIdStore, Loader};
pub use module::Module;
pub use one_method::OneMethod;
pub use os::linux;
pub use runtimes::Runtime;
pub use space::{AddressSpace, Mapping, RangeMap};
#[doc(no_inline)]
pub use unwind_core;
