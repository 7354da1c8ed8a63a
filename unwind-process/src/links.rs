//! Unwinders that find the module for an address, and hand the question to its tables.

use unwind_core::{Answer, Arch, Cause, Step, Unwinder};
use unwind_dwarf::DwarfScratch;

use crate::AddressSpace;

/// `.eh_frame`, and then `.debug_frame`.
pub(crate) struct DwarfLink<'a, A>(pub(crate) &'a AddressSpace<A>);

impl<A: Arch> Unwinder<A> for DwarfLink<'_, A> {
    type Scratch = DwarfScratch;

    #[inline]
    fn step(&self, step: &mut Step<'_, A>, scratch: &mut DwarfScratch) -> Answer {
        let Some(mapping) = self.0.mapping_at(step.lookup_address()) else {
            return Answer::NotMine;
        };
        let tables = mapping.module().tables();
        let mut outcome = Answer::NotMine;
        for info in [&tables.eh_frame, &tables.debug_frame].into_iter().flatten() {
            match info.loaded_at(mapping.bias()).step(step, scratch) {
                Answer::NotMine => {}
                failure @ Answer::Failed(Cause::BadTables) => outcome = failure,
                answer => return answer,
            }
        }
        outcome
    }
}
