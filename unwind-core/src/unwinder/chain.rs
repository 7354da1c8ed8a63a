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
        in_turn(step, scratch, (&self.first, |both| &mut both.0), (&self.next, |both| &mut both.1))
    }

    #[inline]
    fn cache_key(&self) -> CacheKey {
        self.first.cache_key().with(1).with_key(self.next.cache_key())
    }
}

/// A chain whose two unwinders use one scratch.
pub(crate) struct Sharing<A, First, Next>(pub(crate) Chain<A, First, Next>);

impl<A: Arch, First: Unwinder<A>, Next: Unwinder<A, Scratch = First::Scratch>> Unwinder<A>
    for Sharing<A, First, Next>
{
    type Scratch = First::Scratch;

    #[inline]
    fn step(&self, step: &mut Step<'_, A>, scratch: &mut Self::Scratch) -> Answer {
        in_turn(step, scratch, (&self.0.first, |one| one), (&self.0.next, |one| one))
    }

    #[inline]
    fn cache_key(&self) -> CacheKey {
        self.0.cache_key()
    }
}

/// Each unwinder comes with the way to its part of the scratch.
#[inline(always)]
fn in_turn<A: Arch, S, First: Unwinder<A>, Next: Unwinder<A>>(
    step: &mut Step<'_, A>,
    scratch: &mut S,
    (first, first_part): (&First, impl FnOnce(&mut S) -> &mut First::Scratch),
    (next, next_part): (&Next, impl FnOnce(&mut S) -> &mut Next::Scratch),
) -> Answer {
    let failure = match step.ask(first, first_part(scratch)) {
        Answer::NotMine => None,
        Answer::Failed(cause) if cause != Cause::StackCopyEnded && !step.lacked_register() => {
            Some(cause)
        }
        answer => return answer,
    };
    match (step.ask(next, next_part(scratch)), failure) {
        (Answer::NotMine | Answer::Failed(_), Some(first)) => step.fail(first),
        (answer, _) => answer,
    }
}
