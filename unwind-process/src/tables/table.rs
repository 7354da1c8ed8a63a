//! What a table format must offer to be part of the default chain.

use std::ops::Range;

use unwind_core::{Answer, Arch, FileAddress, LoadBias, Method, Row, Step};

use crate::image::Image;

/// The working memory that all tables share. Only DWARF needs any.
pub(crate) type TableScratch = unwind_dwarf::DwarfScratch;

/// At which instructions a table's rules are right. That decides how the chain may use them.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub(crate) enum HoldsAt {
    /// The table follows prologues and epilogues, so it also serves an interrupted frame.
    EveryInstruction,
    /// The same, but functions without a frame have no entry. Analysis reads those, and asks the
    /// table about any call that it comes to after a jump.
    EveryInstructionButLeaves,
    /// The table describes only a function's body. An interrupted frame needs code analysis.
    CallSites,
}

/// The properties by which the chain picks tables.
#[derive(Debug, Clone, Copy)]
pub(crate) struct TableFormat {
    /// The method that frames report when this table found them.
    pub(crate) method: Method,
    pub(crate) holds_at: HoldsAt,
}

/// One module's table in one format.
pub(super) trait Table: Sized {
    const FORMAT: TableFormat;
    /// Where it has an entry, no later table is asked, even if it has no answer.
    const OVERRULES_LATER_TABLES: bool = false;

    /// Finds the table and does all the work that a step may not do, such as building an index.
    /// `debug_file` is the module's separate debug file, if one was needed and found.
    fn load(image: &Image, debug_file: Option<&Image>) -> Option<Self>;

    /// The code described by the entry that covers `address`. It must not allocate, lock or panic.
    fn entry_at(&self, address: FileAddress) -> Option<Range<FileAddress>>;

    /// No entry starts after `address` and before this.
    fn earliest_next_entry(&self, address: FileAddress) -> Option<FileAddress> {
        address.get().checked_add(1).map(FileAddress::new)
    }

    /// Lists the rows of the entry that covers `address`, if the format has rows and there is one.
    fn for_each_row<A: Arch>(
        &self,
        _: FileAddress,
        _: &mut TableScratch,
        _: &mut dyn FnMut(Row),
    ) -> bool {
        false
    }

    /// The same code as `entry_at`, if the entry is known to be one whole function that analysis has to read.
    fn whole_function_at(&self, _: FileAddress) -> Option<Range<FileAddress>> {
        None
    }

    /// Where the function starts that the entry for `address` is a part of.
    fn function_start(&self, address: FileAddress) -> Option<FileAddress> {
        Some(self.entry_at(address)?.start)
    }

    /// What the format lets one presume of a frame that nothing else has an answer for. The same
    /// holds for this as for a step.
    fn presume<A: Arch>(&self, _: LoadBias, _: &mut Step<'_, A>) -> Answer {
        Answer::NotMine
    }

    /// Answers from the table alone. Walks call this, so it must not allocate, lock or panic.
    fn step<A: Arch>(
        &self,
        bias: LoadBias,
        step: &mut Step<'_, A>,
        scratch: &mut TableScratch,
    ) -> Answer;
}
