//! Unwinds through the exception frames of Cortex-M, in firmware or in a debugger.
//!
//! A handler's return address is no address, but a code called EXC_RETURN. It says how the processor
//! saved the interrupted registers, and on which stack. [`Firmware`] makes a walk accept it, and
//! [`Exceptions`] follows it. Both wrap what you have: the raw tables of `unwind-ehabi` in firmware,
//! or an `AddressSpace` of `unwind-process` on a host.
//!
//! ```
//! use unwind_core::*;
//! use unwind_cortex_m::{Exceptions, Firmware};
//!
//! let text = [0xbf00_u16, 0x4770, 0xbf00, 0x4770].map(u16::to_le_bytes); // Twice `nop; bx lr`.
//! let regions = [Code::module(0x100..0x108).with_bytes(text.as_flattened())];
//! let tables = unwind_ehabi::Ehabi::new(&[], FileAddress::new(0));
//!
//! // The handler at 0x100 has interrupted a task at 0x104, whose registers are on the process stack.
//! let registers = Registers::<Arm>::new(0x100, 0x2000_1000).with(Register::new(14), 0xffff_fffd);
//! let saved = [0, 0, 0, 0, 0, 0xffff_ffff_u32, 0x104, 1 << 24].map(u32::to_le_bytes);
//! let stacks = [StackSlice::new(0x2000_1000, &[]), StackSlice::new(0x2000_0800, saved.as_flattened())];
//!
//! let image = CodeSlices::new(&regions);
//! let code = Firmware::new(&image);
//! let unwinder = Exceptions::new(tables).with_process_stack(0x2000_0800);
//! let (mut workspace, mut buffer) = (Workspace::inline(), [Frame::default(); 8]);
//! let (frames, stop) = Walk::new(&unwinder, &code, &stacks, &registers, &mut workspace).fill(&mut buffer);
//! assert!(frames.iter().map(Frame::address).eq([0x100, 0xffff_fffc, 0x104]) && stop.is_complete());
//! ```
//!
//! Each exception shows as one frame, whose address is EXC_RETURN without its lowest bit. The frame
//! after it has the method `signal_frame`. The `firmware` example is a whole program.
//!
//! # Limits
//!
//! - On Armv8-M, a walk ends with `other_stack` where an exception has changed the security state.
//! - Secure code with `FPCCR.TS` set saves 16 more floating-point registers, which EXC_RETURN does not
//!   say. Such a frame's SP comes out 64 bytes too low.

#![no_std]
#![forbid(unsafe_code)]
#![deny(missing_docs)]

mod exception_return;
mod exceptions;
mod firmware;

pub use exceptions::Exceptions;
pub use firmware::Firmware;
#[doc(no_inline)]
pub use unwind_core;
