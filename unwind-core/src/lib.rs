//! The vocabulary of stack unwinding, and the one walk that every unwinder runs under.
//!
//! An [`Unwinder`] answers a question about one frame. A [`Walk`] asks it frame after frame, checks
//! each answer, caches the [`Rule`]s in a [`Workspace`] and says why it ended. A walk does not
//! allocate, lock or panic, so it may run in a signal handler.
//!
//! ```
//! use unwind_core::*;
//!
//! /// Every function of this program has a 16-byte frame; the one at 0x1000 is the root.
//! struct Fixed;
//!
//! impl Unwinder<X86_64> for Fixed {
//!     type Scratch = ();
//!
//!     fn step(&self, step: &mut Step<'_, X86_64>, _: &mut ()) -> Answer {
//!         match step.lookup_address() {
//!             0x1000..0x1100 => Answer::Root,
//!             _ => Answer::Rule(Rule::new(Method::Custom, X86_64::SP, 16, Location::Saved(-8))),
//!         }
//!     }
//! }
//!
//! let regions = [Code::module(0x1000..0x2000)];
//! let code = CodeSlices::new(&regions);
//! let bytes = [0, 0x1042_u64].map(u64::to_le_bytes).concat();
//! let stack = StackSlice::new(0x7000, &bytes);
//! let registers = Registers::<X86_64>::new(0x1800, 0x7000);
//!
//! let mut workspace = Workspace::new();
//! let mut buffer = [Frame::default(); 64];
//! let (frames, stop) = Walk::new(&Fixed, &code, &stack, &registers, &mut workspace).fill(&mut buffer);
//!
//! assert_eq!(frames[1].address(), 0x1042);
//! assert_eq!(stop, Stop::Complete);
//! ```
//!
//! Addresses in a process are plain `u64` on every host; an address in a file is a [`FileAddress`].
//! Targets are little-endian.

#![no_std]
#![forbid(unsafe_code)]
#![deny(missing_docs)]

#[cfg(feature = "alloc")]
extern crate alloc;

mod abi;
mod arch;
mod cache;
mod model;
pub mod os;
mod unwinder;
mod walk;

pub use abi::Abi;
pub use arch::aarch64::Aarch64;
pub use arch::arm::Arm;
pub use arch::contract::Arch;
pub use arch::i686::I686;
pub use arch::list::Architecture;
pub use arch::register::Register;
pub use arch::riscv::{Riscv32, Riscv64};
pub use arch::x86_64::X86_64;
pub use model::address::{FileAddress, LoadBias};
pub use model::code_map::{Code, CodeKind, CodeMap};
pub use model::code_slices::CodeSlices;
pub use model::frame::{Frame, StackPointer};
pub use model::frame_kind::FrameKind;
pub use model::memory::{Memory, StackSlice};
pub use model::method::Method;
pub use model::registers::Registers;
pub use model::return_site::ReturnSite;
pub use model::row::{Row, RowKind};
pub use model::rule::{Location, Rule};
pub use model::stop::{Cause, Stop};
pub use model::version::Version;
pub use unwinder::answer::{Answer, Caller};
pub use unwinder::cache_key::CacheKey;
pub use unwinder::contract::{Chain, Unwinder};
pub use unwinder::options::{Note, ResumePoint, WalkOptions};
pub use unwinder::step::Step;
pub use walk::bookmark::Bookmark;
pub use walk::general::Walk;
pub use walk::workspace::{Workspace, WorkspaceFor};
