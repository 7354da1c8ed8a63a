//! Unwinds Windows stacks by `.pdata` and `.xdata`, for x64 and ARM64 on any host.
//!
//! The tables hold at every instruction, but leave out functions that have no frame, and some
//! helpers that do have one. [`Pe`] reads the code of those; [`BarePe`] is the tables alone.
//! Neither allocates.
//!
//! ```
//! use unwind_core::*;
//! use unwind_pe::Pe;
//!
//! let text = [
//!     0x53,                   // 0x1000: push rbx
//!     0x48, 0x83, 0xec, 0x20, // 0x1001: sub rsp, 32
//!     0xff, 0xd0,             // 0x1005: call rax
//!     0x48, 0x83, 0xc4, 0x20, // 0x1007: add rsp, 32
//!     0x5b,                   // 0x100b: pop rbx       <- the sample
//!     0xc3,                   // 0x100c: ret
//! ];
//! // One function, whose unwind record is at 0x2000.
//! let pdata = [0x1000_u32, 0x100d, 0x2000].map(u32::to_le_bytes).concat();
//! let sections = [(0x2000, &[1, 5, 2, 0, 5, 0x32, 1, 0x30][..])];
//! let unwinder = Pe::new(0x40_0000..0x40_4000, &pdata, &sections);
//!
//! let regions = [Code::module(0x40_1000..0x40_100d).with_abi(Abi::Windows).with_bytes(&text)];
//! let code = CodeSlices::new(&regions);
//! let words = [0, 0x40_1007_u64].map(u64::to_le_bytes).concat();
//! let stack = StackSlice::new(0x7000, &words);
//! let registers = Registers::<X86_64>::new(0x40_100b, 0x7000);
//!
//! let mut workspace = Workspace::inline();
//! let caller = Walk::new(&unwinder, &code, &stack, &registers, &mut workspace).nth(1).unwrap();
//! assert_eq!((caller.address(), caller.sp()), (0x40_1007, StackPointer::Exact(0x7010)));
//! ```
//!
//! # What the code map must give
//!
//! Mark the code with [`Abi::Windows`](unwind_core::Abi::Windows), and give its bytes if you have
//! them. Without bytes, a function without an entry is taken for a leaf, and version 1 of the x64
//! format gives a false caller in an epilogue, which it does not describe.
//!
//! # Limits
//!
//! A step fails with [`BadTables`](unwind_core::Cause::BadTables) on a version other than 1 or 2
//! on x64 and 0 on ARM64, on a reserved code, on a chain of more than 32 entries, and on a frame
//! of 2 GiB or more.
//!
//! On ARM64, MSVC's two stack-cookie helpers return with another SP than they were called with.
//! Their caller's frame has the higher of the two. Once the cookie is found to be wrong, the call
//! is still taken to have freed it, and the stack ends there or is false.

#![no_std]
#![forbid(unsafe_code)]
#![deny(missing_docs)]

mod arm64;
mod frame;
mod tables;
mod x64;

use core::fmt;
use core::ops::{Deref, Range};

use unwind_code::Exact;
use unwind_core::{Answer, Arch, Architecture, CacheKey, Cause, FrameKind, Step, Unwinder};

pub use unwind_code::Scratch;
#[doc(no_inline)]
pub use unwind_core;

use crate::frame::SavedFrame;
use crate::tables::{Function, Tables};

/// One module's tables, with code analysis for the functions that they leave out.
///
/// `D` holds a section's bytes: a `&[u8]`, a `Vec<u8>` or the like. It knows no address outside the
/// module, and none on any architecture but x86-64 and AArch64.
pub struct Pe<'a, D>(BarePe<'a, D>);

impl<'a, D: Deref<Target = [u8]>> Pe<'a, D> {
    /// The tables of a module that is loaded at `image`.
    ///
    /// `pdata` is its exception directory. `sections` hold the unwind records, and are usually
    /// `.rdata` or `.xdata`. Each comes with its RVA, which is its distance from the image's start.
    /// A loaded image is one section at 0.
    pub const fn new(image: Range<u64>, pdata: &'a [u8], sections: &'a [(u32, D)]) -> Self {
        Self(BarePe { start: image.start, end: image.end, pdata, sections })
    }

    /// The tables alone.
    pub const fn bare(self) -> BarePe<'a, D> {
        self.0
    }
}

impl<A: Arch, D: Deref<Target = [u8]> + Sync> Unwinder<A> for Pe<'_, D> {
    type Scratch = Scratch<A>;

    fn step(&self, step: &mut Step<'_, A>, scratch: &mut Scratch<A>) -> Answer {
        if !self.0.covers::<A>(step) || self.0.describes(A::ID, step.lookup_address()) {
            return self.0.step(step, &mut ());
        }
        match Exact::new(self.0).step(step, scratch) {
            Answer::NotMine => self.0.step(step, &mut ()),
            answer => answer,
        }
    }

    fn cache_key(&self) -> CacheKey {
        self.0.add_to(CacheKey::of::<Self>())
    }
}

/// One module's tables, read as Windows reads them; made by [`Pe::bare`].
///
/// An interrupted function without an entry is taken for a leaf that has not moved SP. That is
/// false in assembly that has no unwind directives.
pub struct BarePe<'a, D> {
    start: u64,
    end: u64,
    pdata: &'a [u8],
    sections: &'a [(u32, D)],
}

impl<D: Deref<Target = [u8]>> BarePe<'_, D> {
    /// Whether the tables say how to unwind at `address`, or are damaged there.
    ///
    /// They do not for a leaf. Nor do they for x64 assembly such as OpenSSL's, whose records have no
    /// codes and leave all the work to an exception handler.
    pub fn describes(&self, architecture: Architecture, address: u64) -> bool {
        match self.function_at(architecture, address) {
            Ok(Some(function)) => !self.is_left_to_handler(architecture, &function),
            Ok(None) => false,
            Err(_) => true,
        }
    }

    /// The code covered by the entry for `address`. That is a function, or one part of it.
    pub fn entry_at(&self, architecture: Architecture, address: u64) -> Option<Range<u64>> {
        let code = self.function_at(architecture, address).ok()??.code;
        Some(self.address_of(code.start)..self.address_of(code.end))
    }

    /// Where the function starts whose entry covers `address`.
    ///
    /// On x64, the entry for a later part of a function leads to that of its first part. On ARM64
    /// it does not, so this gives the start of the part.
    pub fn function_start(&self, architecture: Architecture, address: u64) -> Option<u64> {
        let mut function = self.function_at(architecture, address).ok()??;
        if architecture == Architecture::X86_64 {
            function = x64::first_part(&self.tables(), function).ok()?;
        }
        Some(self.address_of(function.code.start))
    }

    fn is_left_to_handler(&self, architecture: Architecture, function: &Function) -> bool {
        architecture == Architecture::X86_64 && x64::is_left_to_handler(&self.tables(), function)
    }

    fn tables(&self) -> Tables<'_> {
        Tables { pdata: self.pdata, sections: &self.sections }
    }

    fn covers<A: Arch>(&self, step: &Step<'_, A>) -> bool {
        matches!(A::ID, Architecture::X86_64 | Architecture::Aarch64)
            && self.rva_of(step.lookup_address()).is_some()
    }

    fn rva_of(&self, address: u64) -> Option<u32> {
        address.checked_sub(self.start).filter(|_| address < self.end)?.try_into().ok()
    }

    fn address_of(&self, rva: u32) -> u64 {
        self.start.wrapping_add(rva.into())
    }

    fn function_at(
        &self,
        architecture: Architecture,
        address: u64,
    ) -> Result<Option<Function>, Cause> {
        match (architecture, self.rva_of(address)) {
            (Architecture::X86_64, Some(rva)) => Ok(x64::function_at(&self.tables(), rva)),
            (Architecture::Aarch64, Some(rva)) => arm64::function_at(&self.tables(), rva),
            _ => Ok(None),
        }
    }

    fn answer<A: Arch>(&self, step: &mut Step<'_, A>) -> Result<Answer, Cause> {
        let Some(function) = self.function_at(A::ID, step.lookup_address())? else {
            // A function that makes a call has a frame, so only an interrupted one can be a leaf.
            if step.kind() != FrameKind::Instruction {
                return Ok(Answer::NotMine);
            }
            step.note(format_args!(".pdata has no entry, so the function is taken for a leaf"));
            return SavedFrame::new::<A>().answer(step);
        };
        let Function { code, unwind_data } = &function;
        step.note(format_args!(".pdata: the entry for RVA {code:#x?} holds {unwind_data:#x}"));
        if self.is_left_to_handler(A::ID, &function) {
            step.note(format_args!("its record has a handler and no codes, and so says nothing"));
            return Ok(Answer::NotMine);
        }
        let rva = step.address().wrapping_sub(self.start) as u32;
        match A::ID {
            Architecture::X86_64 => x64::frame_at(&self.tables(), &function, rva, step),
            _ => arm64::frame_at(&self.tables(), &function, rva, step),
        }?
        .answer(step)
    }

    fn add_to(&self, key: CacheKey) -> CacheKey {
        let key = key.with(self.start).with(self.end).with_slice(self.pdata);
        self.sections
            .iter()
            .fold(key, |key, (rva, bytes)| key.with((*rva).into()).with_slice(bytes))
    }
}

impl<A: Arch, D: Deref<Target = [u8]> + Sync> Unwinder<A> for BarePe<'_, D> {
    type Scratch = ();

    // Kept apart, so that a chain pays for its stack only in Windows code.
    #[inline(never)]
    fn step(&self, step: &mut Step<'_, A>, _: &mut ()) -> Answer {
        if self.covers(step) { self.answer(step).into() } else { Answer::NotMine }
    }

    fn cache_key(&self) -> CacheKey {
        self.add_to(CacheKey::of::<Self>())
    }
}

// Deriving these would ask the same of `D`, which is only borrowed.
macro_rules! copy_and_debug {
    ($($name:ident),*) => {$(
        impl<D> Clone for $name<'_, D> {
            fn clone(&self) -> Self {
                *self
            }
        }

        impl<D> Copy for $name<'_, D> {}

        impl<D> fmt::Debug for $name<'_, D> {
            fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
                f.debug_struct(stringify!($name)).finish_non_exhaustive()
            }
        }
    )*};
}

copy_and_debug!(Pe, BarePe);
