//! One method of the default chain by itself, for those who compare methods.

use unwind_code::{Corrected, Exact, SignalFrames};
use unwind_core::{Abi, Answer, Arch, CacheKey, Method, Step, Unwinder};

use crate::AddressSpace;
use crate::chain::{FrameRecords, Scratch};

impl<A: Arch> AddressSpace<A> {
    /// The unwinder for one method of the default chain, to compare it with the others.
    ///
    /// DWARF comes as the chain has it: on ARM and AArch64, its answer about an interrupted frame
    /// is [corrected](unwind_code::Corrected) by the code. [`OneMethod::bare`] gives what the tables
    /// alone say. The other tables and frame pointers always come bare.
    ///
    /// For a method that the chain does not have on this architecture, it knows no address.
    pub fn only(&self, method: Method) -> OneMethod<'_, A> {
        OneMethod { space: self, method, is_bare: false }
    }
}

/// One method of the default chain; made by [`AddressSpace::only`].
#[derive(Debug, Clone, Copy)]
pub struct OneMethod<'a, A: Arch> {
    space: &'a AddressSpace<A>,
    method: Method,
    is_bare: bool,
}

impl<A: Arch> OneMethod<'_, A> {
    /// This method, with no correction of its tables by code analysis.
    #[must_use]
    pub fn bare(self) -> Self {
        Self { is_bare: true, ..self }
    }
}

impl<A: Arch> Unwinder<A> for OneMethod<'_, A> {
    type Scratch = Scratch<A>;

    #[inline]
    fn step(&self, step: &mut Step<'_, A>, scratch: &mut Scratch<A>) -> Answer {
        let (tables, scratch) = (self.space.tables_of(self.method), &mut *scratch.0);
        match self.method {
            Method::SignalFrame => SignalFrames::new().step(step, &mut ()),
            // With nothing to wrap, the adapter is code analysis alone.
            Method::CodeAnalysis => Exact::new(None::<FrameRecords>).step(step, scratch),
            Method::FramePointer => FrameRecords.step(step, scratch.inner_mut()),
            Method::Dwarf if !self.is_bare => Corrected::new(tables).step(step, scratch),
            Method::Pe => match tables.step(step, scratch.inner_mut()) {
                Answer::NotMine if step.abi() == Abi::Windows => self.space.presume(step),
                answer => answer,
            },
            _ => tables.step(step, scratch.inner_mut()),
        }
    }

    fn cache_key(&self) -> CacheKey {
        CacheKey::of::<Self>().with(self.method as u64).with(self.is_bare.into())
    }
}
