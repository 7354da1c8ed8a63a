//! The default chain: which unwinders are asked about an address, and in what order.

use std::fmt;

use unwind_code::{Corrected, Exact, SignalFrames};
use unwind_core::{Answer, Arch, CacheKey, Memory, Method, Registers, Step, Unwinder, Walk};
use unwind_fp::FramePointers;

use crate::AddressSpace;
use crate::tables::TableScratch;

/// The rule cache and working memory for walks through an [`AddressSpace`].
pub type Workspace<A> = unwind_core::Workspace<A, Scratch<A>>;

/// The working memory of the default chain.
#[derive(Default)]
pub struct Scratch<A: Arch>(Box<unwind_code::Scratch<A, TableScratch>>);

impl<A: Arch> fmt::Debug for Scratch<A> {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_struct("Scratch").finish_non_exhaustive()
    }
}

impl<A: Arch> Unwinder<A> for AddressSpace<A> {
    type Scratch = Scratch<A>;

    #[inline]
    fn step(&self, step: &mut Step<'_, A>, scratch: &mut Scratch<A>) -> Answer {
        // Where EHABI has no entry, its adapter knows signal trampolines and analyses the code.
        let chain = Corrected::new(self.instruction_tables())
            .or_sharing_scratch(Exact::new(self.call_site_tables()))
            .or_sharing_scratch(Exact::new(WithoutScratch(FramePointers::new().bare())));
        chain.step(step, &mut scratch.0)
    }

    /// Rules are also cached under the address space's version, so the type is enough of a key.
    #[inline]
    fn cache_key(&self) -> CacheKey {
        CacheKey::of::<Self>()
    }
}

impl<A: Arch> AddressSpace<A> {
    /// A walk by the default chain. To put an unwinder of your own in front, use [`Walk::new`].
    #[inline]
    pub fn walk<'a, M: Memory>(
        &'a self,
        memory: &'a M,
        registers: &'a Registers<A>,
        workspace: &'a mut Workspace<A>,
    ) -> Walk<'a, A, Self, M> {
        Walk::new(self, self, memory, registers, workspace)
    }

    /// The unwinder for one method of the default chain, to compare it with the others.
    ///
    /// EHABI and frame pointers come bare, without the code analysis that makes them exact.
    /// For a method that the chain does not have on this architecture, it knows no address.
    pub fn only(&self, method: Method) -> OneMethod<'_, A> {
        OneMethod { space: self, method }
    }
}

/// One method of the default chain; made by [`AddressSpace::only`].
#[derive(Debug, Clone, Copy)]
pub struct OneMethod<'a, A: Arch> {
    space: &'a AddressSpace<A>,
    method: Method,
}

impl<A: Arch> Unwinder<A> for OneMethod<'_, A> {
    type Scratch = Scratch<A>;

    #[inline]
    fn step(&self, step: &mut Step<'_, A>, scratch: &mut Scratch<A>) -> Answer {
        let (space, scratch) = (self.space, &mut *scratch.0);
        match self.method {
            Method::Dwarf => Corrected::new(space.tables_of(Method::Dwarf)).step(step, scratch),
            Method::Ehabi => space.step_by_ehabi(step),
            Method::SignalFrame => SignalFrames::new().step(step, &mut ()),
            // With nothing to wrap, the adapter is code analysis alone.
            Method::CodeAnalysis => {
                Exact::new(WithoutScratch(None::<SignalFrames>)).step(step, scratch)
            }
            Method::FramePointer => FramePointers::new().bare().step(step, &mut ()),
            _ => Answer::NotMine,
        }
    }

    fn cache_key(&self) -> CacheKey {
        CacheKey::of::<Self>().with(self.method as u64)
    }
}

/// Lets an unwinder that needs no scratch share that of the tables.
struct WithoutScratch<U>(U);

impl<A: Arch, U: Unwinder<A, Scratch = ()>> Unwinder<A> for WithoutScratch<U> {
    type Scratch = TableScratch;

    #[inline]
    fn step(&self, step: &mut Step<'_, A>, _: &mut TableScratch) -> Answer {
        self.0.step(step, &mut ())
    }
}
