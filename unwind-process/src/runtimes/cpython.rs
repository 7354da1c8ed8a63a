//! The trampolines of `python -X perf`, from its `asm_trampoline.S`.
//!
//! Each moves SP by one word and makes one call. Up to 3.13.0 that word is padding; later it is the
//! frame pointer.

use unwind_core::{Answer, Arch, FrameKind, Location, Method, Rule, Step, Unwinder};

pub(super) struct Trampoline;

impl<A: Arch> Unwinder<A> for Trampoline {
    type Scratch = ();

    fn step(&self, step: &mut Step<'_, A>, _: &mut ()) -> Answer {
        let of_size =
            |bytes| Rule::new(Method::CodeAnalysis, A::SP, bytes, Location::Saved(-8)).guessed();
        if step.register(A::FP) == step.register(A::SP) {
            // The frame record will do.
            return Answer::NotMine;
        }
        let is_bare = step.kind() == FrameKind::Instruction
            && step.apply(&of_size(8)).is_ok_and(|caller| step.is_plausible(&caller));
        Answer::Rule(of_size(if is_bare { 8 } else { 16 }))
    }
}
