//! Functions, files and lines for addresses.

use std::ffi::{CString, c_char};
use std::ptr;

use unwind_profile::Symbolizer;

use crate::boundary::argument::c_string;
use crate::boundary::growable::{self, Growable};
use crate::boundary::handle::{self, Handle};
use crate::boundary::{Error, UWC_ERROR_NOT_FOUND, call, uwc_status};
use crate::copied::space::uwc_space;

/// Names addresses, and remembers what it has read.
pub struct uwc_symbolizer {
    symbolizer: Symbolizer,
    /// The strings of the last answer.
    strings: Vec<CString>,
}

impl Handle for uwc_symbolizer {
    const TAG: [u8; 8] = *b"uwc name";
}

#[derive(Clone, Copy)]
#[repr(C)]
pub struct uwc_symbolizer_options {
    size: usize,
    /// Unless 0, only symbol tables are read. That is much faster, and gives no inlined functions,
    /// files or lines.
    symbols_only: usize,
}

/// A function, and a place in its source.
#[derive(Clone, Copy)]
#[repr(C)]
pub struct uwc_function {
    size: usize,
    /// Demangled, without C++ parameters. A function with no name is called "library+0xstart".
    name: *const c_char,
    /// As the linker knows it.
    linkage_name: *const c_char,
    /// Null if it is not known.
    file: *const c_char,
    /// That of the instruction, or of the inlined call that holds it. 0 if it is not known.
    line: u32,
    /// 1 if it was inlined into the function at the next depth, and 0 if it is the last.
    is_inlined: u16,
    /// 0 if the name is made up.
    is_named: u16,
}

// SAFETY: each starts with its size, and has only numbers and pointers.
unsafe impl Growable for uwc_symbolizer_options {}
// SAFETY: the same.
unsafe impl Growable for uwc_function {}

/// Makes a symbolizer. `options` may be null. Handler: no.
#[unsafe(no_mangle)]
pub unsafe extern "C" fn uwc_symbolizer_new(
    options: *const uwc_symbolizer_options,
    result: *mut *mut uwc_symbolizer,
) -> uwc_status {
    // SAFETY: the header's rules.
    unsafe {
        handle::create(result, || {
            let options = growable::read_or_default(options, "options")?;
            let symbolizer = Symbolizer::new().with_inlines(options.symbols_only == 0);
            Ok(uwc_symbolizer { symbolizer, strings: Vec::new() })
        })
    }
}

/// Names the function at `address`, which for a frame is its `uwc_lookup_address`. Start at `depth` 0,
/// the innermost function, and go on while `is_inlined`. An address in no module, or a depth past
/// the last, gives `UWC_ERROR_NOT_FOUND`.
///
/// The strings are the symbolizer's, and last until its next use. Handler: no.
#[unsafe(no_mangle)]
pub unsafe extern "C" fn uwc_symbolize(
    symbolizer: *mut uwc_symbolizer,
    space: *const uwc_space,
    address: u64,
    depth: usize,
    function: *mut uwc_function,
) -> uwc_status {
    // SAFETY: the header's rules.
    call(|| unsafe {
        let uwc_symbolizer { symbolizer, strings } = handle::get_mut(symbolizer, "symbolizer")?;
        let space = handle::get(space, "space")?;
        growable::size_at(function, "function")?;
        let lacks = |what| Error::new(UWC_ERROR_NOT_FOUND, format_args!("{address:#x} {what}"));
        let mapping = space.mapping_at(address).ok_or_else(|| lacks("is in no module"))?;
        let location = symbolizer.name(mapping.module(), mapping.file_address(address));
        let functions = location.functions();
        let found = functions.get(depth).ok_or_else(|| lacks("has no function at that depth"))?;
        let texts = [found.name(), found.linkage_name()].into_iter().chain(found.file());
        *strings = texts.map(|text| c_string(text.as_bytes())).collect();
        let string = |index| strings.get(index).map_or(ptr::null(), |text: &CString| text.as_ptr());
        let answer = uwc_function {
            size: 0,
            name: string(0),
            linkage_name: string(1),
            file: string(2),
            line: found.line().unwrap_or(0),
            is_inlined: (depth + 1 < functions.len()).into(),
            is_named: location.is_named().into(),
        };
        Ok(growable::write(function, &answer, "function")?)
    })
}

/// Handler: no.
#[unsafe(no_mangle)]
pub unsafe extern "C" fn uwc_symbolizer_free(symbolizer: *mut uwc_symbolizer) -> uwc_status {
    // SAFETY: the header's rules.
    unsafe { handle::free(symbolizer, "symbolizer") }
}
