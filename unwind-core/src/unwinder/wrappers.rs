//! Options of unwinders, and pointers to them, are unwinders too.

use crate::{Answer, Arch, CacheKey, Step, Unwinder};

/// `None` knows no address.
impl<A: Arch, U: Unwinder<A>> Unwinder<A> for Option<U> {
    type Scratch = U::Scratch;

    #[inline]
    fn step(&self, step: &mut Step<'_, A>, scratch: &mut Self::Scratch) -> Answer {
        self.as_ref().map_or(Answer::NotMine, |unwinder| unwinder.step(step, scratch))
    }

    #[inline]
    fn cache_key(&self) -> CacheKey {
        self.as_ref().map_or(CacheKey::NONE, U::cache_key)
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
