//! Executables and libraries.

use std::ffi::{c_char, c_void};

use unwind_process::Module;

use self::uwc_layout::*;
use super::loader::{self, uwc_loader};
use crate::boundary::argument::{self, array, choice, required};
use crate::boundary::handle::{self, Handle};
use crate::boundary::{Fault, uwc_status};

/// An ELF, PE or Mach-O file of any architecture. One module serves every mapping of its file, in
/// any number of address spaces.
pub struct uwc_module(pub(super) Module);

impl Handle for uwc_module {
    const TAG: [u8; 8] = *b"uwc modu";
}

/// How a module's bytes are laid out.
#[derive(Clone, Copy)]
#[repr(C)]
pub enum uwc_layout {
    /// As in its file.
    UWC_LAYOUT_FILE = 0,
    /// As Windows or macOS has loaded it, from its header on, with zeroes for unreadable pages.
    UWC_LAYOUT_LOADED_IMAGE = 1,
}

/// # Safety
///
/// `id` must be null, or have `length` bytes that last for `'a`.
unsafe fn optional_id<'a>(id: *const u8, length: usize) -> Result<Option<&'a [u8]>, Fault> {
    // SAFETY: the caller's promise.
    Ok(Some(unsafe { array(id, length, "build_id") }?).filter(|id| !id.is_empty()))
}

/// Loads the file that a process mapped from `path`. `loader` may be null.
///
/// `file_offset` is the mapping's, and picks the image in an APK or a fat file. With a build id, only
/// that build is accepted; give null and 0 for none. The file is mapped, so it must not be truncated
/// or rewritten in place while anything uses the module. Handler: no.
#[unsafe(no_mangle)]
pub unsafe extern "C" fn uwc_module_load(
    loader: *const uwc_loader,
    path: *const c_char,
    file_offset: u64,
    build_id: *const u8,
    build_id_length: usize,
    result: *mut *mut uwc_module,
) -> uwc_status {
    // SAFETY: the header's rules.
    unsafe {
        handle::create(result, || {
            let path = required(argument::path(path), "path")?;
            let id = optional_id(build_id, build_id_length)?;
            Ok(uwc_module(loader::or_default(loader)?.load(path, file_offset, id)?))
        })
    }
}

/// Makes a module of a copy of `bytes`, and calls it `path`. `layout` is a `uwc_layout`. Handler: no.
#[unsafe(no_mangle)]
pub unsafe extern "C" fn uwc_module_from_bytes(
    path: *const c_char,
    bytes: *const c_void,
    length: usize,
    layout: u32,
    result: *mut *mut uwc_module,
) -> uwc_status {
    let layouts = [UWC_LAYOUT_FILE, UWC_LAYOUT_LOADED_IMAGE].map(|layout| (layout as u32, layout));
    // SAFETY: the header's rules.
    unsafe {
        handle::create(result, || {
            let path = required(argument::path(path), "path")?;
            let bytes = array(bytes.cast::<u8>(), length, "bytes")?;
            Ok(uwc_module(match choice(layout, &layouts, "layout")? {
                UWC_LAYOUT_FILE => Module::from_bytes(path, bytes.to_vec())?,
                UWC_LAYOUT_LOADED_IMAGE => Module::from_loaded_image(path, bytes.to_vec())?,
            }))
        })
    }
}

/// Makes a stand-in for a file that could not be loaded. Map it, so that its addresses still count
/// as code. Give null and 0 for no build id. Handler: no.
#[unsafe(no_mangle)]
pub unsafe extern "C" fn uwc_module_missing(
    path: *const c_char,
    build_id: *const u8,
    build_id_length: usize,
    result: *mut *mut uwc_module,
) -> uwc_status {
    // SAFETY: the header's rules.
    unsafe {
        handle::create(result, || {
            let path = required(argument::path(path), "path")?;
            Ok(uwc_module(Module::missing(path, optional_id(build_id, build_id_length)?)))
        })
    }
}

/// Address spaces that have mapped the module keep it alive. Handler: no.
#[unsafe(no_mangle)]
pub unsafe extern "C" fn uwc_module_free(module: *mut uwc_module) -> uwc_status {
    // SAFETY: the header's rules.
    unsafe { handle::free(module, "module") }
}
