//! The unwinder.

use unwind_core::{Answer, Arm, CacheKey, Step, Unwinder};

use crate::exception_return::{self, ADDRESSES, AT_RESET};

/// Another unwinder, with the step from a handler to what it interrupted, and the root at reset.
///
/// The walk's code map must be a [`Firmware`](crate::Firmware), and its memory must hold both stacks.
#[derive(Clone, Copy, Debug)]
pub struct Exceptions<U> {
    inner: U,
    process_stack: Option<u64>,
}

impl<U> Exceptions<U> {
    /// `inner` unwinds ordinary functions.
    pub const fn new(inner: U) -> Self {
        Self { inner, process_stack: None }
    }

    /// Gives PSP as it is at the walk's first frame. Without it, a walk that comes to the process stack
    /// ends with [`OtherStack`](unwind_core::Cause::OtherStack).
    #[must_use]
    pub fn with_process_stack(self, psp: u64) -> Self {
        Self { process_stack: Some(psp), ..self }
    }
}

impl<U: Unwinder<Arm>> Unwinder<Arm> for Exceptions<U> {
    type Scratch = U::Scratch;

    fn step(&self, step: &mut Step<'_, Arm>, scratch: &mut U::Scratch) -> Answer {
        if ADDRESSES.contains(&step.address()) {
            return exception_return::interrupted(step, self.process_stack)
                .map(Answer::Caller)
                .into();
        }
        // Any function may be the first. So its return address is read here, and no rule is cached.
        let answer = self.inner.step(step, scratch);
        let caller = match answer {
            Answer::Rule(rule) => step.apply(&rule).ok(),
            Answer::Caller(caller) => Some(caller),
            _ => None,
        };
        if caller.is_some_and(|caller| caller.address() | 1 == AT_RESET) {
            Answer::Root
        } else {
            answer
        }
    }

    fn cache_key(&self) -> CacheKey {
        CacheKey::of::<Exceptions<()>>().with_key(self.inner.cache_key())
    }
}
