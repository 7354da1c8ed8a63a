//! Unwinds x86-64 and arm64 stacks by the compact unwind information of a Mach-O file, on any host.
//!
//! `__unwind_info` is right only at call sites. [`CompactUnwind`] reads the code as well, so it is
//! right in prologues, in epilogues and in functions that have no entry. [`BareCompactUnwind`] is
//! the table alone, and [`Stubs`] are the linker's stubs alone. None of them allocates.
//!
//! ```
//! use unwind_core::*;
//! use unwind_macho::CompactUnwind;
//!
//! let text = [
//!     0xa9bf_7bfd_u32, // 0x1000: stp x29, x30, [sp, #-16]!
//!     0x9100_03fd,     // 0x1004: mov x29, sp               <- the sample
//!     0xd63f_0000,     // 0x1008: blr x0
//!     0xa8c1_7bfd,     // 0x100c: ldp x29, x30, [sp], #16
//!     0xd65f_03c0,     // 0x1010: ret
//! ].map(u32::to_le_bytes).concat();
//! let unwind_info = [
//!     1, 0, 0, 0, 0, 28, 2_u32,    // The header.
//!     0x1000, 52, 0, 0x1014, 0, 0, // The index: one page, and where its code ends.
//!     2, 0x1_0008,                 // That page has one entry:
//!     0x1000, 0x0400_0000,         // the function keeps a frame record.
//! ].map(u32::to_le_bytes).concat();
//! let unwinder = CompactUnwind::new(&unwind_info, FileAddress::new(0));
//!
//! let regions = [Code::module(0x1000..0x1014).with_abi(Abi::Apple).with_bytes(&text)];
//! let code = CodeSlices::new(&regions);
//! let words = [0, 0x100c_u64].map(u64::to_le_bytes).concat();
//! let stack = StackSlice::new(0x7000, &words);
//! let registers = Registers::<Aarch64>::new(0x1004, 0x7000);
//!
//! let mut workspace = Workspace::inline();
//! let caller = Walk::new(&unwinder, &code, &stack, &registers, &mut workspace).nth(1).unwrap();
//! assert_eq!((caller.address(), caller.sp()), (0x100c, StackPointer::Exact(0x7010)));
//! ```
//!
//! # What the code map must give
//!
//! Mark the code with [`Abi::Apple`](unwind_core::Abi::Apple), from which a walk also learns which
//! bits arm64e signs, and give its bytes. The linker merges the entries of neighbours that unwind
//! alike, so [`CodeMap::function_at`](unwind_core::CodeMap::function_at) should answer from
//! `LC_FUNCTION_STARTS` if it can. Without that, a stack can be short in a function whose only ways
//! on are computed jumps.

#![no_std]
#![forbid(unsafe_code)]
#![deny(missing_docs)]

mod arm64;
mod bare;
mod body;
mod stubs;
mod table;
mod x86_64;

use core::marker::PhantomData;

use unwind_code::Stages;
use unwind_core::{Answer, Arch, CacheKey, FileAddress, LoadBias, Step, Unwinder};

pub use bare::BareCompactUnwind;
pub use stubs::Stubs;
pub use unwind_code::Scratch;
#[doc(no_inline)]
pub use unwind_core;

/// One module's `__unwind_info`, made exact at every instruction by code analysis.
///
/// `E` unwinds by the module's `__eh_frame`, if one was [given](Self::with_eh_frame). It knows no
/// address outside the module's code, and none on any architecture but x86-64 and AArch64.
#[derive(Clone, Copy, Debug)]
pub struct CompactUnwind<'a, E = NoEhFrame> {
    table: BareCompactUnwind<'a>,
    stubs: Stubs<'a>,
    eh_frame: E,
}

/// Stands for a missing `__eh_frame`. It knows no address.
#[derive(Clone, Copy, Debug)]
#[non_exhaustive]
pub struct NoEhFrame;

impl<A: Arch> Unwinder<A> for NoEhFrame {
    type Scratch = ();

    fn step(&self, _: &mut Step<'_, A>, _: &mut ()) -> Answer {
        Answer::NotMine
    }
}

impl<'a> CompactUnwind<'a> {
    /// The table of a module whose `__TEXT` segment, and so its header, lies at `text_address`.
    pub const fn new(unwind_info: &'a [u8], text_address: FileAddress) -> Self {
        let table = BareCompactUnwind::new(unwind_info, text_address);
        Self { table, stubs: Stubs::new(), eh_frame: NoEhFrame }
    }
}

impl<'a, E> CompactUnwind<'a, E> {
    /// This table, with the module's stubs. It does not describe them, though it may seem to.
    #[must_use]
    pub const fn with_stubs(mut self, stubs: Stubs<'a>) -> Self {
        self.stubs = stubs.loaded_at(self.table.bias);
        self
    }

    /// This table and its stubs, for a module that was loaded with this bias. The default is none.
    #[must_use]
    pub const fn loaded_at(mut self, bias: LoadBias) -> Self {
        self.table.bias = bias;
        self.stubs = self.stubs.loaded_at(bias);
        self
    }

    /// This table, with the unwinder for the functions that it leaves to `__eh_frame`.
    ///
    /// That unwinder searches by address. The offset in an entry is not passed on, because lld 14
    /// leaves it zero, and it cannot reach past 16 MiB.
    ///
    /// ```
    /// use unwind_core::{FileAddress, LoadBias};
    /// use unwind_dwarf::{AddressSize, CallFrameInfo};
    /// use unwind_macho::CompactUnwind;
    ///
    /// # let (unwind_info, eh_frame): (&[u8], &[u8]) = (&[], &[]);
    /// let bias = LoadBias::new(0x1_0400_0000);
    /// let dwarf = CallFrameInfo::eh_frame(eh_frame, FileAddress::new(0x3f00), AddressSize::Bits64);
    /// let unwinder = CompactUnwind::new(unwind_info, FileAddress::new(0))
    ///     .loaded_at(bias)
    ///     .with_eh_frame(dwarf.loaded_at(bias));
    /// ```
    pub fn with_eh_frame<U>(self, unwinder: U) -> CompactUnwind<'a, U> {
        CompactUnwind { table: self.table, stubs: self.stubs, eh_frame: unwinder }
    }

    /// The table alone.
    pub fn bare(self) -> BareCompactUnwind<'a> {
        self.table
    }
}

impl<A: Arch, E: Unwinder<A>> Unwinder<A> for CompactUnwind<'_, E> {
    type Scratch = Scratch<A, E::Scratch>;

    fn step(&self, step: &mut Step<'_, A>, scratch: &mut Self::Scratch) -> Answer {
        let mut answer = self.stubs.step(step, &mut ());
        let mut stages = Stages::new(scratch);
        if answer == Answer::NotMine && !self.table.describes(A::ID, step.lookup_address()) {
            answer = stages.exact_tables(step, &self.eh_frame);
        }
        if answer != Answer::NotMine || !self.table.is_in_its_code(step) {
            return answer;
        }
        let table = IgnoringScratch(self.table, PhantomData);
        answer = stages.call_site_tables(step, &table);
        if answer == Answer::NotMine {
            answer = stages.analysis(step, &table);
        }
        // Analysis finds any prologue or epilogue that is near, so this is the function's body.
        if answer == Answer::NotMine { self.table.step(step, &mut ()) } else { answer }
    }

    fn cache_key(&self) -> CacheKey {
        let parts = [Unwinder::<A>::cache_key(&self.table), Unwinder::<A>::cache_key(&self.stubs)];
        parts
            .into_iter()
            .fold(CacheKey::of::<Self>(), CacheKey::with_key)
            .with_key(self.eh_frame.cache_key())
    }
}

/// The table, with the scratch type of the `__eh_frame` that shares its stages.
struct IgnoringScratch<'a, S>(BareCompactUnwind<'a>, PhantomData<fn(S)>);

impl<A: Arch, S: Default> Unwinder<A> for IgnoringScratch<'_, S> {
    type Scratch = S;

    fn step(&self, step: &mut Step<'_, A>, _: &mut S) -> Answer {
        self.0.step(step, &mut ())
    }
}
