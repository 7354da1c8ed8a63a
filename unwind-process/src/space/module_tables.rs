//! Unwinders that find the module for an address, and hand the question to its tables.

use unwind_core::{Answer, Arch, Cause, FileAddress, Step, Unwinder};
use unwind_dwarf::DwarfScratch;
use unwind_ehabi::Ehabi;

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

/// `.ARM.exidx`, bare.
pub(crate) struct EhabiLink<'a, A>(pub(crate) &'a AddressSpace<A>);

impl<A: Arch> Unwinder<A> for EhabiLink<'_, A> {
    type Scratch = ();

    fn step(&self, step: &mut Step<'_, A>, _: &mut ()) -> Answer {
        let Some(mapping) = self.0.mapping_at(step.lookup_address()) else {
            return Answer::NotMine;
        };
        let elf = mapping.module().elf();
        let Some(exidx) = &elf.exidx else { return Answer::NotMine };
        let mut tables = Ehabi::new(&exidx.bytes, FileAddress::new(exidx.address));
        // Linkers put `.ARM.extab` next to the index, and no program header names it.
        if let Some(segment) = elf.segment_at(exidx.address) {
            tables = tables.with_extab(&segment.bytes, FileAddress::new(segment.address));
        }
        tables.loaded_at(mapping.bias()).bare().step(step, &mut ())
    }
}

/// Lets an unwinder that needs no scratch share that of [`DwarfLink`].
pub(crate) struct WithoutScratch<U>(pub(crate) U);

impl<A: Arch, U: Unwinder<A, Scratch = ()>> Unwinder<A> for WithoutScratch<U> {
    type Scratch = DwarfScratch;

    #[inline]
    fn step(&self, step: &mut Step<'_, A>, _: &mut DwarfScratch) -> Answer {
        self.0.step(step, &mut ())
    }
}
