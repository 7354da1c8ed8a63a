//! The default chain: which unwinders are asked about an address, and in what order.

use std::fmt;

use unwind_code::{Corrected, Exact, SignalFrames};
use unwind_core::{Answer, Arch, CacheKey, Method, Step, Unwinder};
use unwind_dwarf::DwarfScratch;
use unwind_fp::FramePointers;

use crate::AddressSpace;
use crate::space::module_tables::{DwarfLink, EhabiLink, WithoutScratch};

/// The rule cache and working memory for walks through an [`AddressSpace`].
pub type Workspace<A> = unwind_core::Workspace<A, Scratch<A>>;

/// The working memory of the default chain.
#[derive(Default)]
pub struct Scratch<A: Arch>(Box<unwind_code::Scratch<A, DwarfScratch>>);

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
        let chain = Corrected::new(DwarfLink(self))
            .or_sharing_scratch(Exact::new(WithoutScratch(EhabiLink(self))))
            .or_sharing_scratch(Exact::new(WithoutScratch(FramePointers::new().bare())));
        chain.step(step, &mut scratch.0)
    }

    /// The address space's version says all else.
    #[inline]
    fn cache_key(&self) -> CacheKey {
        CacheKey::of::<Self>()
    }
}

impl<A: Arch> AddressSpace<A> {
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
            Method::Dwarf => Corrected::new(DwarfLink(space)).step(step, scratch),
            Method::Ehabi => EhabiLink(space).step(step, &mut ()),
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
