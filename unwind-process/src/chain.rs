//! The default chain: which unwinders are asked about an address, and in what order.

use std::fmt;

use unwind_code::Stages;
use unwind_core::{Answer, Arch, CacheKey, Memory, Registers, Step, Unwinder, Walk};
use unwind_fp::FramePointers;

use crate::AddressSpace;
use crate::runtimes::{Habits, Landmarks, Runtime};
use crate::tables::TableScratch;

/// The rule cache and working memory for walks through an [`AddressSpace`].
pub type Workspace<A> = unwind_core::Workspace<A, Scratch<A>>;

/// The same for `own.or(&space)`, where an unwinder of your own, whose scratch is `S`, comes first.
pub type WorkspaceWith<A, S = ()> = unwind_core::Workspace<A, (S, Scratch<A>)>;

/// The working memory of the default chain.
#[derive(Default)]
pub struct Scratch<A: Arch>(pub(crate) Box<unwind_code::Scratch<A, TableScratch>>);

impl<A: Arch> Scratch<A> {
    /// Makes one step of the default chain with tables that no [`AddressSpace`] holds.
    ///
    /// `exact_tables` hold at every instruction, as DWARF does. `call_site_tables` hold only at
    /// call sites, as EHABI does.
    #[inline]
    pub fn step_with_tables(
        &mut self,
        step: &mut Step<'_, A>,
        exact_tables: &impl Unwinder<A, Scratch = TableScratch>,
        call_site_tables: &impl Unwinder<A, Scratch = TableScratch>,
    ) -> Answer {
        self.step_in_runtime(step, exact_tables, call_site_tables, None)
    }

    /// Makes only that stage of the default chain which runs generated code forward.
    ///
    /// Nothing that it finds is kept in the scratch, so this is for code that may have changed though
    /// the code map's version has not. The bytes come from the walk's code map, and the tables from
    /// `space`.
    pub fn step_in_generated_code(
        &mut self,
        step: &mut Step<'_, A>,
        space: &AddressSpace<A>,
    ) -> Answer {
        let found =
            Stages::new(&mut self.0).generated_code(step, &Landmarks(&space.instruction_tables()));
        Habits(space.runtime()).improve(step, found)
    }

    #[inline]
    fn step_in_runtime(
        &mut self,
        step: &mut Step<'_, A>,
        exact_tables: &impl Unwinder<A, Scratch = TableScratch>,
        call_site_tables: &impl Unwinder<A, Scratch = TableScratch>,
        runtime: Option<Runtime>,
    ) -> Answer {
        let mut frame = (Stages::new(&mut self.0), exact_tables, call_site_tables, Habits(runtime));
        step.ask_in_turn(
            &mut frame,
            &[
                |(stages, tables, ..), step| stages.exact_tables(step, tables),
                |(stages, ..), step| stages.signal_frame(step),
                |(stages, ..), step| stages.root(step),
                |(stages, _, tables, _), step| stages.call_site_tables(step, tables),
                |(stages, tables, _, habits), step| {
                    let found = stages.generated_code(step, &Landmarks(tables));
                    habits.improve(step, found)
                },
                |(stages, _, tables, _), step| stages.analysis(step, tables),
                |(.., habits), step| habits.step(step, &mut ()),
                |(stages, ..), step| stages.last_resort(step, &FrameRecords),
            ],
        )
    }
}

impl<A: Arch> fmt::Debug for Scratch<A> {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_struct("Scratch").finish_non_exhaustive()
    }
}

impl<A: Arch> Unwinder<A> for AddressSpace<A> {
    type Scratch = Scratch<A>;

    #[inline]
    fn step(&self, step: &mut Step<'_, A>, scratch: &mut Scratch<A>) -> Answer {
        let (exact, at_calls) = (self.instruction_tables(), self.call_site_tables());
        match scratch.step_in_runtime(step, &exact, &at_calls, self.runtime()) {
            Answer::NotMine => self.presume(step),
            answer => answer,
        }
    }

    /// Rules are also cached under the address space's version, so the type is enough of a key.
    #[inline]
    fn cache_key(&self) -> CacheKey {
        CacheKey::of::<Self>()
    }
}

impl<A: Arch> AddressSpace<A> {
    /// A walk by the default chain. To put an unwinder of your own in front, use [`Walk::new`].
    #[inline]
    pub fn walk<'a, M: Memory>(
        &'a self,
        memory: &'a M,
        registers: &'a Registers<A>,
        workspace: &'a mut Workspace<A>,
    ) -> Walk<'a, A, Self, M> {
        Walk::new(self, self, memory, registers, workspace)
    }
}

/// Bare frame pointers, with the scratch type that the stages of the chain share.
pub(crate) struct FrameRecords;

impl<A: Arch> Unwinder<A> for FrameRecords {
    type Scratch = TableScratch;

    #[inline]
    fn step(&self, step: &mut Step<'_, A>, _: &mut TableScratch) -> Answer {
        FramePointers::new().bare().step(step, &mut ())
    }
}
