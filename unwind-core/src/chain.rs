//! Asking one unwinder after another.

use core::marker::PhantomData;

use crate::{Answer, Arch, CacheKey, Cause, Step, Unwinder};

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
    pub(crate) fn new(first: First, next: Next) -> Self {
        Self { first, next, arch: PhantomData }
    }
}

impl<A: Arch, First: Unwinder<A>, Next: Unwinder<A>> Unwinder<A> for Chain<A, First, Next> {
    type Scratch = (First::Scratch, Next::Scratch);

    #[inline]
    fn step(&self, step: &mut Step<'_, A>, scratch: &mut Self::Scratch) -> Answer {
        let failure = match step.ask(&self.first, &mut scratch.0) {
            Answer::NotMine => None,
            Answer::Failed(cause) if cause != Cause::StackCopyEnded && !step.lacked_register() => {
                Some(cause)
            }
            answer => return answer,
        };
        match (step.ask(&self.next, &mut scratch.1), failure) {
            (Answer::NotMine | Answer::Failed(_), Some(first)) => step.fail(first),
            (answer, _) => answer,
        }
    }

    #[inline]
    fn cache_key(&self) -> CacheKey {
        self.first.cache_key().with(1).with_key(self.next.cache_key())
    }
}
