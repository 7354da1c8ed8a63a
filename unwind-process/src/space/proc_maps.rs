//! An address space from the text of `/proc/PID/maps`.

use std::collections::HashMap;
use std::ops::Range;
use std::path::PathBuf;

use unwind_core::Arch;

use crate::os::linux::vdso;
use crate::{AddressSpace, LoadError, Loader, Module};

impl<A: Arch> AddressSpace<A> {
    /// Adds every executable mapping in the text of a `/proc/PID/maps`, and loads their files.
    ///
    /// Gives an error for each file that cannot be used; its mappings count as code without tables.
    /// The text has no build ids, so a file that was replaced is noticed only if it says `(deleted)`.
    pub fn map_proc_maps(&mut self, maps: impl AsRef<[u8]>, loader: &Loader) -> Vec<LoadError> {
        let mut modules = HashMap::new();
        let mut errors = Vec::<LoadError>::new();
        for (range, offset, path) in
            maps.as_ref().split(|&byte| byte == b'\n').filter_map(executable_mapping)
        {
            if (!path.starts_with(b"/") && path != vdso::NAME.as_bytes())
                || path.starts_with(b"/memfd:")
            {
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
            let loaded = loader.load(to_path(path), offset, None);
            match loaded
                .and_then(|module| self.map_module(range.clone(), offset, &module).map(|()| module))
            {
                Ok(module) => _ = modules.insert(path, module),
                Err(error) => {
                    let _ = self.map_module(range, offset, &Module::missing(to_path(path), None));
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
fn executable_mapping(line: &[u8]) -> Option<(Range<u64>, u64, &[u8])> {
    let hex = |text| u64::from_str_radix(text, 16).ok();
    let mut fields = line.splitn(6, |&byte| byte == b' ');
    let mut text = || str::from_utf8(fields.next()?).ok();
    let (start, end) = text()?.split_once('-')?;
    text().filter(|permissions| permissions.contains('x'))?;
    let offset = hex(text()?)?;
    Some((hex(start)?..hex(end)?, offset, fields.nth(2).unwrap_or_default().trim_ascii_start()))
}

#[cfg(unix)]
fn to_path(bytes: &[u8]) -> PathBuf {
    <std::ffi::OsStr as std::os::unix::ffi::OsStrExt>::from_bytes(bytes).into()
}

#[cfg(not(unix))]
fn to_path(bytes: &[u8]) -> PathBuf {
    String::from_utf8_lossy(bytes).into_owned().into()
}
