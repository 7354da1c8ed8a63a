//! The trait that every way of unwinding implements, and chains of its implementations.

use core::marker::PhantomData;

use crate::{Answer, Arch, CacheKey, Step};

/// One way to find a frame's caller.
///
/// An unwinder only answers; the [`Walk`](crate::Walk) checks the answer, and asks about the next
/// frame. The contract:
///
/// - Say [`Answer::NotMine`] for an address that you know nothing about.
/// - Mark an answer that rests on a heuristic as [guessed](Answer::guessed).
/// - Prefer [`Answer::Rule`], and give it without reading registers or memory. It is then cached,
///   and you are not asked about that address again until the code map says that it changed.
/// - If [`Step::wants_registers`], also restore what you can of the caller's other registers.
/// - The same question gets the same answer, whatever the scratch held before.
/// - If two values of your type can answer differently, tell them apart in
///   [`cache_key`](Self::cache_key), or each gets the rules of the other.
/// - Do not allocate, lock or panic if the walk may run in a signal handler.
pub trait Unwinder<A: Arch>: Sync {
    /// Working memory that is too large for a signal handler's stack. A
    /// [`Workspace`](crate::Workspace) makes it beforehand. Use `()` if you need none.
    type Scratch: Default;

    /// Finds the caller of the frame that `step` describes.
    fn step(&self, step: &mut Step<'_, A>, scratch: &mut Self::Scratch) -> Answer;

    /// Tells this unwinder's rules from those of others that use the same workspace and code map.
    ///
    /// The default tells types apart. Add to it if two values of your type can answer differently.
    #[inline]
    fn cache_key(&self) -> CacheKey {
        // The closures in one function all have the same name, but not the same code.
        let step: fn(&Self, &mut Step<'_, A>, &mut Self::Scratch) -> Answer = Self::step;
        CacheKey::of::<Self>().with(step as usize as u64)
    }

    /// A chain that asks `next` where this unwinder has no answer, or a wrong one.
    #[inline]
    fn or<Next: Unwinder<A>>(self, next: Next) -> Chain<A, Self, Next>
    where
        Self: Sized,
    {
        Chain::new(self, next)
    }

    /// As [`or`](Self::or), with one scratch for both in place of one for each.
    #[inline]
    fn or_sharing_scratch<Next>(self, next: Next) -> impl Unwinder<A, Scratch = Self::Scratch>
    where
        Self: Sized,
        Next: Unwinder<A, Scratch = Self::Scratch>,
    {
        Sharing(Chain::new(self, next))
    }
}

/// Two unwinders, asked in turn about each address; made by [`Unwinder::or`].
///
/// The second is asked if the first does not know the address, fails, or gives a caller that the
/// walk rejects, unless the copy of the stack ran out. If neither answers, the first failure stands.
#[derive(Clone, Copy, Debug)]
pub struct Chain<A, First, Next> {
    first: First,
    next: Next,
    // Lets `a.or(b)` infer the architecture from the walk, when both serve several.
    arch: PhantomData<A>,
}

impl<A, First, Next> Chain<A, First, Next> {
    #[inline]
    fn new(first: First, next: Next) -> Self {
        Self { first, next, arch: PhantomData }
    }
}

impl<A: Arch, First: Unwinder<A>, Next: Unwinder<A>> Unwinder<A> for Chain<A, First, Next> {
    type Scratch = (First::Scratch, Next::Scratch);

    #[inline]
    fn step(&self, step: &mut Step<'_, A>, scratch: &mut Self::Scratch) -> Answer {
        step.ask_both(
            scratch,
            |step, both| self.first.step(step, &mut both.0),
            |step, both| self.next.step(step, &mut both.1),
        )
    }

    #[inline]
    fn cache_key(&self) -> CacheKey {
        self.first.cache_key().with(1).with_key(self.next.cache_key())
    }
}

/// A chain whose two unwinders use one scratch.
struct Sharing<A, First, Next>(Chain<A, First, Next>);

impl<A: Arch, First: Unwinder<A>, Next: Unwinder<A, Scratch = First::Scratch>> Unwinder<A>
    for Sharing<A, First, Next>
{
    type Scratch = First::Scratch;

    #[inline]
    fn step(&self, step: &mut Step<'_, A>, scratch: &mut Self::Scratch) -> Answer {
        step.ask_both(
            scratch,
            |step, one| self.0.first.step(step, one),
            |step, one| self.0.next.step(step, one),
        )
    }

    #[inline]
    fn cache_key(&self) -> CacheKey {
        self.0.cache_key()
    }
}
