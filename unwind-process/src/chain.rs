//! The default chain: which unwinders are asked about an address, and in what order.

use std::fmt;

use unwind_core::{Answer, Arch, CacheKey, Method, Step, Unwinder};

use crate::AddressSpace;
use crate::links::DwarfLink;

type DefaultChain<'a, A> = Option<DwarfLink<'a, A>>;

/// The chain, or just its links for one method.
#[inline]
fn chain<A: Arch>(space: &AddressSpace<A>, only: Option<Method>) -> DefaultChain<'_, A> {
    let uses = |method| only.is_none_or(|only| only == method);
    uses(Method::Dwarf).then_some(DwarfLink(space))
}

/// The rule cache and working memory for walks through an [`AddressSpace`].
pub type Workspace<A> = unwind_core::Workspace<A, Scratch<A>>;

/// The working memory of the default chain.
#[derive(Default)]
pub struct Scratch<A: Arch>(<DefaultChain<'static, A> as Unwinder<A>>::Scratch);

impl<A: Arch> fmt::Debug for Scratch<A> {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_struct("Scratch").finish_non_exhaustive()
    }
}

impl<A: Arch> Unwinder<A> for AddressSpace<A> {
    type Scratch = Scratch<A>;

    #[inline]
    fn step(&self, step: &mut Step<'_, A>, scratch: &mut Scratch<A>) -> Answer {
        chain(self, None).step(step, &mut scratch.0)
    }
}

impl<A: Arch> AddressSpace<A> {
    /// The unwinder for one method of the default chain, to compare it with the others.
    ///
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
        chain(self.space, Some(self.method)).step(step, &mut scratch.0)
    }

    fn cache_key(&self) -> CacheKey {
        CacheKey::of::<Self>().with(self.method as u64)
    }
}
