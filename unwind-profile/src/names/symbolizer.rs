//! The names of all modules, each read when it is first needed.

use std::fmt;

use foldhash::HashMap;
use unwind_core::FileAddress;
use unwind_process::Module;

use super::Location;
use super::module_names::ModuleNames;

/// Names addresses, each of them once.
///
/// A module is not read until one of its addresses is asked for, and of its DWARF only the
/// compilation units that hold such addresses are parsed. Damaged tables are passed over, so a
/// lookup never fails: its last resort is `library+0xstart`.
pub struct Symbolizer {
    inlines: bool,
    modules: HashMap<Module, ModuleNames>,
}

impl Symbolizer {
    /// A symbolizer that gives inlined functions, files and lines.
    pub fn new() -> Self {
        Self { inlines: true, modules: HashMap::default() }
    }

    /// With `false`, only symbol tables are read. That is much faster, and gives no inlined
    /// functions, files or lines.
    #[must_use]
    pub fn with_inlines(self, inlines: bool) -> Self {
        Self { inlines, modules: HashMap::default() }
    }

    /// What is at `address` in `module`.
    ///
    /// For a frame, pass the file address of its
    /// [`lookup_address`](unwind_core::Frame::lookup_address), so that a return address is named
    /// after the call that precedes it.
    pub fn name(&mut self, module: &Module, address: FileAddress) -> &Location {
        self.modules
            .entry(module.clone())
            .or_insert_with(|| ModuleNames::new(module, self.inlines))
            .locate(address.get())
    }
}

impl Default for Symbolizer {
    fn default() -> Self {
        Self::new()
    }
}

impl fmt::Debug for Symbolizer {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_struct("Symbolizer").field("inlines", &self.inlines).finish_non_exhaustive()
    }
}
