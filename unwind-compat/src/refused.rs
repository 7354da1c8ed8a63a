//! What is not offered.
//!
//! These must be defined all the same. If the real libunwind is loaded too, a call would otherwise
//! reach its function, which would take our cursor or our address space for one of its own. They
//! read no argument, so they declare none.

use std::ffi::{c_int, c_void};
use std::ptr;

use crate::export::{export, export_as};
use crate::status::Error;

macro_rules! refuse {
    ($error:ident: $($name:ident),*) => {
        export!($(fn $name() -> c_int { Error::$error as c_int })*);
    };
}

refuse!(ReadOnlyRegister: set_reg, set_fpreg);
refuse!(BadRegister: get_fpreg, get_save_loc);
refuse!(Invalid: resume, apply_reg_state, reg_states_iterate);
// These serve the callbacks of remote address spaces.
refuse!(Invalid: dwarf_search_unwind_table, dwarf_find_unwind_table, search_unwind_table);

export! {
    fn create_addr_space() -> *mut c_void {
        ptr::null_mut()
    }

    fn destroy_addr_space() {}
}

extern "C" fn refusing_accessor() -> c_int {
    Error::Invalid as c_int
}

/// A `unw_accessors_t`, with room for later versions. Callers may write to it.
static mut ACCESSORS: [extern "C" fn() -> c_int; 16] = [refusing_accessor; 16];

export_as! { "_U"
    fn get_accessors() -> *mut c_void {
        (&raw mut ACCESSORS).cast()
    }

    fn setcontext() -> c_int {
        Error::Invalid as c_int
    }
}

/// Generated code is unwound by its frame pointers, whatever is said of it here.
#[unsafe(no_mangle)]
extern "C" fn _U_dyn_register() {}

#[unsafe(no_mangle)]
extern "C" fn _U_dyn_cancel() {}
