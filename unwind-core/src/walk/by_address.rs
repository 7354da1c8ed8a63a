//! Asking an unwinder about an address, with no sample.

use crate::{
    Answer, Arch, Cause, CodeMap, Registers, StackSlice, Unwinder, Walk, WalkOptions, Workspace,
};

impl<A: Arch, S> Workspace<A, S> {
    /// What `unwinder` answers about every frame at the address of these registers, or `None` if
    /// that depends on the sample. The answer is neither checked nor cached.
    ///
    /// Only the address, its kind and the Thumb state matter. Of the options, the budget and the
    /// observer do.
    pub fn answer_for_address<U: Unwinder<A, Scratch = S> + ?Sized>(
        &mut self,
        unwinder: &U,
        code: &dyn CodeMap,
        registers: &Registers<A>,
        options: WalkOptions<'_>,
    ) -> Option<Answer> {
        let no_stack = StackSlice::new(registers.sp(), &[]);
        let mut walk = Walk::new(unwinder, code, &no_stack, registers, self).with_options(options);
        let (answer, depends_on_sample) = walk.suppose_first_step();
        (!depends_on_sample || answer == Answer::Failed(Cause::OverBudget)).then_some(answer)
    }
}
