//! `unw_local_addr_space`, the only address space here, and the calls about its cache.
//!
//! They do nothing. The cache is always on, and tells libraries that come and go by their build ids.

use std::ffi::{c_int, c_void};
use std::ptr;

use crate::arch;
use crate::export::{export, export_as};
use crate::status::Error;

/// Only its address matters.
#[repr(C)]
pub(crate) struct AddressSpace(u8);

static LOCAL: AddressSpace = AddressSpace(0);

#[unsafe(export_name = concat!("_UL", arch::name!(), "_local_addr_space"))]
static LOCAL_ONLY_NAME: &AddressSpace = &LOCAL;
#[unsafe(export_name = concat!("_U", arch::name!(), "_local_addr_space"))]
static GENERIC_NAME: &AddressSpace = &LOCAL;

pub(crate) fn is_local(space: *const AddressSpace) -> bool {
    ptr::eq(space, &LOCAL)
}

fn accept(space: *const AddressSpace) -> c_int {
    if is_local(space) { 0 } else { Error::Invalid as c_int }
}

export! {
    fn set_caching_policy(space: *const AddressSpace, _policy: c_int) -> c_int {
        accept(space)
    }

    fn set_cache_size(space: *const AddressSpace, _size: usize, flag: c_int) -> c_int {
        if flag == 0 { accept(space) } else { Error::Unspecified as c_int }
    }

    fn set_iterate_phdr_function(_space: *const AddressSpace, _function: *const c_void) {}
}

export_as! { "_U"
    fn flush_cache(_space: *const AddressSpace, _low: usize, _high: usize) {}
}
