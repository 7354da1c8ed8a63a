//! An address space from the text of `/proc/PID/maps`.

use std::collections::HashMap;
use std::ops::Range;

use unwind_core::Arch;

use crate::{AddressSpace, LoadError, Loader, Module, vdso};

impl<A: Arch> AddressSpace<A> {
    /// Adds every executable mapping in the text of a `/proc/PID/maps`, and loads their files.
    ///
    /// Gives an error for each file that cannot be used; its mappings count as code without tables.
    /// The text has no build ids, so a file that was replaced is noticed only if it says `(deleted)`.
    pub fn map_proc_maps(&mut self, maps: &str, loader: &Loader) -> Vec<LoadError> {
        let mut modules = HashMap::new();
        let mut errors = Vec::<LoadError>::new();
        for (range, offset, path) in maps.lines().filter_map(executable_mapping) {
            if (!path.starts_with('/') && path != vdso::NAME) || path.starts_with("/memfd:") {
                self.map_anonymous(range);
                continue;
            }
            // An archive may hold several libraries, so one that does not fit is loaded afresh.
            if modules
                .get(path)
                .is_some_and(|module| self.map_module(range.clone(), offset, module).is_ok())
            {
                continue;
            }
            let loaded = loader.load(path, offset, None);
            match loaded
                .and_then(|module| self.map_module(range.clone(), offset, &module).map(|()| module))
            {
                Ok(module) => _ = modules.insert(path, module),
                Err(error) => {
                    let _ = self.map_module(range, offset, &Module::missing(path, None));
                    if errors.iter().all(|other| other.path() != error.path()) {
                        errors.push(error);
                    }
                }
            }
        }
        errors
    }
}

/// Reads `start-end permissions offset device inode path`.
fn executable_mapping(line: &str) -> Option<(Range<u64>, u64, &str)> {
    let hex = |text| u64::from_str_radix(text, 16).ok();
    let mut fields = line.splitn(6, ' ');
    let (start, end) = fields.next()?.split_once('-')?;
    fields.next().filter(|permissions| permissions.contains('x'))?;
    let offset = hex(fields.next()?)?;
    Some((hex(start)?..hex(end)?, offset, fields.nth(2).unwrap_or_default().trim_start()))
}
