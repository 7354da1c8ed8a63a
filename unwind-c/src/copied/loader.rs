//! Where the files of a process are looked for.

use std::borrow::Cow;
use std::ffi::c_char;

use unwind_process::Loader;

use super::architecture;
use crate::boundary::argument::{array, path, required};
use crate::boundary::growable::{self, Growable};
use crate::boundary::handle::{self, Handle};
use crate::boundary::{Fault, UWC_ERROR_SIZE, uwc_status};

/// Finds the files of a process that ran on another machine, or on an earlier day.
pub struct uwc_loader(Loader);

impl Handle for uwc_loader {
    const TAG: [u8; 8] = *b"uwc load";
}

/// Each path may be null.
#[derive(Clone, Copy)]
#[repr(C)]
pub struct uwc_loader_options {
    size: usize,
    /// Every path is looked for below this, such as "/proc/PID/root".
    sysroot: *const c_char,
    /// More places for separate debug files, dSYMs and PDBs, beside "/usr/lib/debug".
    debug_directories: *const *const c_char,
    debug_directory_count: usize,
    /// A build-id cache of perf, for files that have since changed.
    build_id_cache: *const c_char,
    /// A dyld shared cache, for the libraries of macOS that are no files.
    shared_cache: *const c_char,
    /// The `uwc_architecture` to take from a fat file. The default is this machine's.
    architecture: u32,
    /// It must be 0.
    reserved: u32,
}

// SAFETY: it starts with its size, and has only numbers and pointers.
unsafe impl Growable for uwc_loader_options {}

/// # Safety
///
/// `loader` must be null, or a live handle that lasts for `'a`.
pub(super) unsafe fn or_default<'a>(loader: *const uwc_loader) -> Result<Cow<'a, Loader>, Fault> {
    if loader.is_null() {
        return Ok(Cow::Owned(Loader::new()));
    }
    // SAFETY: the caller's promise.
    Ok(Cow::Borrowed(&unsafe { handle::get(loader, "loader") }?.0))
}

/// Makes a loader. `options` may be null. Handler: no.
#[unsafe(no_mangle)]
pub unsafe extern "C" fn uwc_loader_new(
    options: *const uwc_loader_options,
    result: *mut *mut uwc_loader,
) -> uwc_status {
    // SAFETY: the header's rules.
    unsafe {
        handle::create(result, || {
            let options = growable::read_or_default(options, "options")?;
            if options.reserved != 0 {
                return Err(Fault(UWC_ERROR_SIZE, "options").into());
            }
            let mut loader = Loader::new();
            if let Some(directory) = path(options.sysroot) {
                loader = loader.with_sysroot(directory);
            }
            let name = "debug_directories";
            for &directory in array(options.debug_directories, options.debug_directory_count, name)?
            {
                loader = loader.with_debug_directory(required(path(directory), name)?);
            }
            if let Some(directory) = path(options.build_id_cache) {
                loader = loader.with_build_id_cache(directory);
            }
            if options.architecture != 0 {
                loader = loader.with_architecture(architecture::from_number(options.architecture)?);
            }
            if let Some(cache) = path(options.shared_cache) {
                loader = loader.with_shared_cache(cache)?;
            }
            Ok(uwc_loader(loader))
        })
    }
}

/// Handler: no.
#[unsafe(no_mangle)]
pub unsafe extern "C" fn uwc_loader_free(loader: *mut uwc_loader) -> uwc_status {
    // SAFETY: the header's rules.
    unsafe { handle::free(loader, "loader") }
}
