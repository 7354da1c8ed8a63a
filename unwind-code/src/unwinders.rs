//! The ready-made unwinders. Each is some of the [`Stages`], in order.

use unwind_core::{Answer, Arch, CacheKey, Step, Unwinder};

use crate::{Scratch, Stages, os};

/// Unwinds by the machine code alone, wherever the code map has its bytes.
///
/// It also knows signal trampolines, and three kinds of root: a program's entry point, the new
/// thread's path out of `clone`, and the first frame of a `makecontext` fiber.
#[derive(Clone, Copy, Debug, Default)]
#[non_exhaustive]
pub struct CodeAnalysis;

impl CodeAnalysis {
    /// The unwinder.
    pub const fn new() -> Self {
        Self
    }
}

impl<A: Arch> Unwinder<A> for CodeAnalysis {
    type Scratch = Scratch<A>;

    fn step(&self, step: &mut Step<'_, A>, scratch: &mut Scratch<A>) -> Answer {
        Exact(None::<SignalFrames>).step(step, scratch)
    }
}

/// Makes an unwinder that is exact only at call sites exact at every instruction.
///
/// An interrupted frame is run forward until it returns, or until it makes a call, where the inner
/// unwinder's answer is applied to the simulated state. Where the inner unwinder does not know an
/// address, or gives only a bound for SP, this does what [`CodeAnalysis`] does. Where the code's
/// bytes are not known, the inner unwinder's answer is all that there is.
#[derive(Clone, Copy, Debug, Default)]
pub struct Exact<U>(U);

impl<U> Exact<U> {
    /// Wraps `inner`.
    pub const fn new(inner: U) -> Self {
        Self(inner)
    }
}

impl<A: Arch, U: Unwinder<A>> Unwinder<A> for Exact<U> {
    type Scratch = Scratch<A, U::Scratch>;

    fn step(&self, step: &mut Step<'_, A>, scratch: &mut Self::Scratch) -> Answer {
        let mut stages = Stages::new(scratch);
        let mut answer = stages.signal_frame(step);
        if answer == Answer::NotMine {
            answer = stages.root(step);
        }
        if answer == Answer::NotMine {
            answer = stages.call_site_tables(step, &self.0);
        }
        if answer == Answer::NotMine {
            answer = stages.generated_code(step, &None::<U>);
        }
        if answer == Answer::NotMine {
            answer = stages.analysis(step, &self.0);
        }
        answer
    }

    fn cache_key(&self) -> CacheKey {
        CacheKey::of::<Self>().with_key(self.0.cache_key())
    }
}

/// Corrects tables that are right in a function's body, but may lag in its prologue and epilogues.
///
/// DWARF for ARM and AArch64 is often like that: clang's has no rows for them before version 15 (on
/// ARM, at all), and GCC's can describe two instructions at once. An interrupted frame is run
/// forward to the first return, call or computed jump, for at most 256 instructions. If there is
/// none, and the tables claim that there is no frame, the function's rows are asked. Every other frame is left to the inner unwinder. So is any on x86-64, where compilers'
/// tables are exact, unless its code is for Apple's systems.
#[derive(Clone, Copy, Debug, Default)]
pub struct Corrected<U>(U);

impl<U> Corrected<U> {
    /// Wraps `inner`.
    pub const fn new(inner: U) -> Self {
        Self(inner)
    }
}

impl<A: Arch, U: Unwinder<A>> Unwinder<A> for Corrected<U> {
    type Scratch = Scratch<A, U::Scratch>;

    #[inline]
    fn step(&self, step: &mut Step<'_, A>, scratch: &mut Self::Scratch) -> Answer {
        Stages::new(scratch).exact_tables(step, &self.0)
    }

    fn cache_key(&self) -> CacheKey {
        CacheKey::of::<Self>().with_key(self.0.cache_key())
    }
}

/// Steps from a Linux signal trampoline to the frame that the signal interrupted.
///
/// A trampoline is known by its instructions. In a small mapping whose bytes are not known (ARM's
/// `[sigpage]`, or qemu's), it is known by the signal frame that lies on the stack.
#[derive(Clone, Copy, Debug, Default)]
#[non_exhaustive]
pub struct SignalFrames;

impl SignalFrames {
    /// The unwinder.
    pub const fn new() -> Self {
        Self
    }
}

impl<A: Arch> Unwinder<A> for SignalFrames {
    type Scratch = ();

    fn step(&self, step: &mut Step<'_, A>, _: &mut ()) -> Answer {
        step.code()
            .code_at(step.address())
            .map_or(Answer::NotMine, |code| os::signal_frame(step, &code))
    }
}
