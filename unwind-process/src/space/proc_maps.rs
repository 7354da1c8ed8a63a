//! An address space from the text of `/proc/PID/maps`.

use std::collections::HashMap;

use unwind_core::Arch;

use crate::os::linux::MapsEntry;
use crate::{AddressSpace, LoadError, Loader, Module};

impl<A: Arch> AddressSpace<A> {
    /// Adds every executable mapping in the text of a `/proc/PID/maps`, and loads their files.
    ///
    /// Gives an error for each file that cannot be used; its mappings count as code without tables.
    /// The text has no build ids, so a file that was replaced is noticed only if it says `(deleted)`.
    pub fn map_proc_maps(&mut self, maps: impl AsRef<[u8]>, loader: &Loader) -> Vec<LoadError> {
        let mut modules = HashMap::new();
        let mut errors = Vec::<LoadError>::new();
        for entry in MapsEntry::parse_all(maps.as_ref()) {
            let (range, offset, name) = (entry.range(), entry.file_offset(), entry.name());
            if !entry.is_executable() {
                if name.may_be_pe_header(&range, offset)
                    && let Ok(module) = loader.load(name.to_path(), 0, None)
                {
                    self.map_header(range.start, &module);
                    modules.insert(name.as_bytes(), module);
                }
                continue;
            }
            if name.is_anonymous() {
                self.map_anonymous(range);
                continue;
            }
            // An archive may hold several libraries, so one that does not fit is loaded afresh.
            if modules
                .get(name.as_bytes())
                .is_some_and(|module| self.map_module(range.clone(), offset, module).is_ok())
            {
                continue;
            }
            let loaded = loader.load(name.to_path(), offset, None);
            match loaded
                .and_then(|module| self.map_module(range.clone(), offset, &module).map(|()| module))
            {
                Ok(module) => _ = modules.insert(name.as_bytes(), module),
                Err(error) => {
                    let _ = self.map_module(range, offset, &Module::missing(name.to_path(), None));
                    if errors.iter().all(|other| other.path() != error.path()) {
                        errors.push(error);
                    }
                }
            }
        }
        errors
    }
}
