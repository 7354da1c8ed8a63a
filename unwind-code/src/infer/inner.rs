//! The unwinder that an analysis asks about calls.

use unwind_core::{Answer, Arch, Memory, Registers, Step, Unwinder};

/// An unwinder with its scratch. As a trait object it lets all chains share one copy of the analysis,
/// which is most of this crate's code.
pub(crate) trait Inner<A: Arch> {
    fn step(&mut self, step: &mut Step<'_, A>) -> Answer;

    /// As [`Step::suppose`].
    fn suppose(
        &mut self,
        step: &mut Step<'_, A>,
        registers: &Registers<A>,
        memory: Option<&dyn Memory>,
    ) -> Answer;
}

impl<A: Arch, U: Unwinder<A>> Inner<A> for (&U, &mut U::Scratch) {
    fn step(&mut self, step: &mut Step<'_, A>) -> Answer {
        self.0.step(step, self.1)
    }

    fn suppose(
        &mut self,
        step: &mut Step<'_, A>,
        registers: &Registers<A>,
        memory: Option<&dyn Memory>,
    ) -> Answer {
        step.suppose(registers, memory, self.0, self.1)
    }
}
