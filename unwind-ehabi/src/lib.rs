//! Unwinds 32-bit ARM stacks by `.ARM.exidx` and `.ARM.extab`, from the sections' bytes.
//!
//! The tables are right only at call sites. [`Ehabi`] reads the code as well, so it is right in
//! prologues, in epilogues and in functions that have no entry; [`BareEhabi`] is the tables alone.
//! Neither allocates.
//!
//! ```
//! use unwind_core::*;
//! use unwind_ehabi::Ehabi;
//!
//! let text = [
//!     0xeb00_0000_u32, // 0x1000: bl 0x1008
//!     0xe7f0_00f0,     // 0x1004: udf
//!     0xe92d_4010,     // 0x1008: push {r4, lr}   <- the sample
//!     0xebff_fffb,     // 0x100c: bl 0x1000
//!     0xe8bd_8010,     // 0x1010: pop {r4, pc}
//! ].map(u32::to_le_bytes).concat();
//! // At 0x2000, one entry: from 0x1008 on, pop {r4, lr}.
//! let exidx = [0x7fff_f008_u32, 0x80a8_b0b0].map(u32::to_le_bytes).concat();
//!
//! let unwinder = Ehabi::new(&exidx, FileAddress::new(0x2000));
//! let regions = [Code::module(0x1000..0x1014).with_bytes(&text)];
//! let code = CodeSlices::new(&regions);
//! let stack = StackSlice::new(0x7000, &[0; 16]);
//! let registers = Registers::<Arm>::new(0x1008, 0x7000).with(Register::new(14), 0x1004);
//!
//! let mut workspace = Workspace::inline();
//! let caller = Walk::new(&unwinder, &code, &stack, &registers, &mut workspace).nth(1).unwrap();
//! assert_eq!((caller.address(), caller.sp()), (0x1004, StackPointer::Exact(0x7000)));
//! ```

#![no_std]
#![forbid(unsafe_code)]
#![deny(missing_docs)]

mod execute;
mod opcodes;
mod tables;

use unwind_code::Exact;
use unwind_core::{Answer, Arch, Architecture, CacheKey, FileAddress, LoadBias, Step, Unwinder};

pub use unwind_code::Scratch;
#[doc(no_inline)]
pub use unwind_core;

use tables::{Section, Tables};

/// One module's tables, made exact at every instruction by [`unwind_code::Exact`].
///
/// It needs the code's bytes in the code map. On any architecture but ARM it knows no address.
#[derive(Clone, Copy, Debug)]
pub struct Ehabi<'a>(BareEhabi<'a>);

impl<'a> Ehabi<'a> {
    /// The tables of a module whose `.ARM.exidx` (its `PT_ARM_EXIDX` segment) lies at `address`.
    pub const fn new(exidx: &'a [u8], address: FileAddress) -> Self {
        let (exidx, extab) = (Section::new(address, exidx), Section::new(address, &[]));
        Self(BareEhabi(Tables { exidx, extab, bias: LoadBias::new(0) }))
    }

    /// These tables, with `.ARM.extab`, or any larger part of the file that holds it.
    /// Without it, the entries that refer to it are bad tables.
    #[must_use]
    pub const fn with_extab(mut self, bytes: &'a [u8], address: FileAddress) -> Self {
        self.0.0.extab = Section::new(address, bytes);
        self
    }

    /// These tables, for a module that was loaded with this bias. The default is none.
    #[must_use]
    pub const fn loaded_at(mut self, bias: LoadBias) -> Self {
        self.0.0.bias = bias;
        self
    }

    /// The code covered by the entry for `address`, unless that says that it cannot be unwound.
    ///
    /// Linkers merge the entries of neighbours that unwind alike, so it may be several functions.
    /// An entry has no length, so the last one reaches to the end of the address space.
    pub fn entry_at(&self, address: FileAddress) -> Option<core::ops::Range<FileAddress>> {
        let code = self.0.0.code_of_entry(address.get().try_into().ok()?)?;
        Some(FileAddress::new(code.start.into())..FileAddress::new(code.end.into()))
    }

    /// The tables alone.
    pub const fn bare(self) -> BareEhabi<'a> {
        self.0
    }
}

impl<A: Arch> Unwinder<A> for Ehabi<'_> {
    type Scratch = Scratch<A>;

    fn step(&self, step: &mut Step<'_, A>, scratch: &mut Scratch<A>) -> Answer {
        match A::ID {
            Architecture::Arm => Exact::new(self.0).step(step, scratch),
            _ => Answer::NotMine,
        }
    }

    fn cache_key(&self) -> CacheKey {
        self.0.0.add_to(CacheKey::of::<Self>())
    }
}

/// One module's tables, believed at every address; made by [`Ehabi::bare`].
///
/// In a prologue or an epilogue they give a caller that is false and may be plausible. Use this
/// for stacks of return addresses only, for comparison, or to wrap several modules' tables in one
/// [`unwind_code::Exact`].
#[derive(Clone, Copy, Debug)]
pub struct BareEhabi<'a>(Tables<'a>);

impl<A: Arch> Unwinder<A> for BareEhabi<'_> {
    type Scratch = ();

    fn step(&self, step: &mut Step<'_, A>, _: &mut ()) -> Answer {
        if A::ID != Architecture::Arm {
            return Answer::NotMine;
        }
        match self.0.opcodes_for(step) {
            Ok(Some(opcodes)) => execute::answer(step, opcodes).into(),
            Ok(None) => Answer::NotMine,
            Err(cause) => Answer::Failed(cause),
        }
    }

    fn cache_key(&self) -> CacheKey {
        self.0.add_to(CacheKey::of::<Self>())
    }
}
