//! The trait that every way of unwinding implements.

use crate::unwinder::chain::Sharing;
use crate::{Answer, Arch, Chain, Step};

/// One way to find a frame's caller.
///
/// An unwinder only answers; the [`Walk`](crate::Walk) checks the answer, and asks about the next
/// frame. The contract:
///
/// - Say [`Answer::NotMine`] for an address that you know nothing about; never guess.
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

/// The identity under which an unwinder's rules are cached.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub struct CacheKey(u64);

impl CacheKey {
    /// A key for the type `T`.
    #[inline]
    pub fn of<T: ?Sized>() -> Self {
        // Unlike `TypeId`, this works for types that borrow.
        Self(0).with_slice(core::any::type_name::<T>().as_bytes())
    }

    /// This key, told apart further by a number.
    #[inline]
    #[must_use]
    pub const fn with(self, value: u64) -> Self {
        Self((self.0.rotate_left(29) ^ value).wrapping_mul(0x9e37_79b9_7f4a_7c15))
    }

    /// This key, told apart further by where a table lies and how long it is.
    #[inline]
    #[must_use]
    pub fn with_slice(self, bytes: &[u8]) -> Self {
        self.with(bytes.as_ptr().addr() as u64).with(bytes.len() as u64)
    }

    /// This key, told apart further by that of an unwinder within.
    #[inline]
    #[must_use]
    pub const fn with_key(self, inner: Self) -> Self {
        self.with(inner.0)
    }
}

/// `None` knows no address.
impl<A: Arch, U: Unwinder<A>> Unwinder<A> for Option<U> {
    type Scratch = U::Scratch;

    #[inline]
    fn step(&self, step: &mut Step<'_, A>, scratch: &mut Self::Scratch) -> Answer {
        self.as_ref().map_or(Answer::NotMine, |unwinder| unwinder.step(step, scratch))
    }

    #[inline]
    fn cache_key(&self) -> CacheKey {
        self.as_ref().map_or(CacheKey(0), U::cache_key)
    }
}

macro_rules! forward_unwinder {
    ($pointer:ty $(, $bound:ident)?) => {
        impl<A: Arch, U: Unwinder<A> + ?Sized $(+ $bound)?> Unwinder<A> for $pointer {
            type Scratch = U::Scratch;

            #[inline]
            fn step(&self, step: &mut Step<'_, A>, scratch: &mut Self::Scratch) -> Answer {
                U::step(self, step, scratch)
            }

            #[inline]
            fn cache_key(&self) -> CacheKey {
                U::cache_key(self)
            }
        }
    };
}

forward_unwinder!(&U);
#[cfg(feature = "alloc")]
forward_unwinder!(alloc::boxed::Box<U>);
#[cfg(feature = "alloc")]
forward_unwinder!(alloc::sync::Arc<U>, Send);
