//! Unwinders that find the module for an address, and hand the question to its tables.

use unwind_core::{Answer, Arch, Method, Step, Unwinder};

use super::AddressSpace;
use crate::tables::{HoldsAt, TableFormat, TableScratch};

impl<A: Arch> AddressSpace<A> {
    /// Unwinds by the tables whose rules are right at every instruction, with no code analysis.
    #[inline]
    pub(crate) fn instruction_tables(&self) -> impl Unwinder<A, Scratch = TableScratch> {
        let is_wanted = |format: TableFormat| format.holds_at != HoldsAt::CallSites;
        ModuleTables { space: self, is_wanted }
    }

    /// Unwinds by the tables that code analysis asks about calls, with no analysis.
    #[inline]
    pub(crate) fn call_site_tables(&self) -> impl Unwinder<A, Scratch = TableScratch> {
        let is_wanted = |format: TableFormat| format.holds_at != HoldsAt::EveryInstruction;
        ModuleTables { space: self, is_wanted }
    }

    /// What the module's tables let one presume of a frame that nothing has an answer for.
    #[cold]
    pub(crate) fn presume(&self, step: &mut Step<'_, A>) -> Answer {
        let tables = self.tables_at(step.lookup_address());
        tables.map_or(Answer::NotMine, |(tables, bias)| tables.presume(bias, step).guessed())
    }

    /// Unwinds by the tables of one method, with no code analysis.
    #[inline]
    pub(crate) fn tables_of(&self, method: Method) -> impl Unwinder<A, Scratch = TableScratch> {
        ModuleTables { space: self, is_wanted: move |format: TableFormat| format.method == method }
    }
}

/// The choice of tables is part of the type, so that the compiler leaves the others out.
struct ModuleTables<'a, A, F> {
    space: &'a AddressSpace<A>,
    is_wanted: F,
}

impl<A: Arch, F: Fn(TableFormat) -> bool + Sync> Unwinder<A> for ModuleTables<'_, A, F> {
    type Scratch = TableScratch;

    #[inline]
    fn step(&self, step: &mut Step<'_, A>, scratch: &mut TableScratch) -> Answer {
        let Some((tables, bias)) = self.space.tables_at(step.lookup_address()) else {
            return Answer::NotMine;
        };
        tables.step(&self.is_wanted, bias, step, scratch)
    }
}
