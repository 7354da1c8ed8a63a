//! Hands C++ exceptions to libgcc_s.
//!
//! libunwind defines the `_Unwind_*` functions too, and wins over libgcc_s where it is linked first.
//! They call its `unw_*` functions by name, which would be ours, and ours cannot resume. So each is
//! defined here, ahead of both, as a jump to libgcc_s's own. A call would add a frame.

use std::ffi::{CStr, c_void};
use std::ptr;
use std::sync::atomic::AtomicPtr;
use std::sync::atomic::Ordering::Relaxed;

use crate::arch::jump_to_result;

/// One function of libgcc_s.
struct Original {
    name: &'static str,
    version: &'static CStr,
    address: AtomicPtr<c_void>,
}

/// The version is what picks libgcc_s: neither this library nor libunwind gives its symbols one.
extern "C" fn find(original: &Original) -> *mut c_void {
    let mut address = original.address.load(Relaxed);
    if address.is_null() {
        let (name, version) = (original.name.as_ptr().cast(), original.version.as_ptr());
        // SAFETY: both strings end with a zero.
        address = unsafe { libc::dlvsym(libc::RTLD_DEFAULT, name, version) };
        original.address.store(address, Relaxed);
    }
    address
}

macro_rules! forward {
    ($($version:literal: $($name:ident),*;)*) => {
        $($(
            #[allow(non_snake_case)]
            mod $name {
                use super::*;

                pub(super) static ORIGINAL: Original = Original {
                    name: concat!(stringify!($name), "\0"),
                    version: $version,
                    address: AtomicPtr::new(ptr::null_mut()),
                };

                #[unsafe(naked)]
                #[unsafe(no_mangle)]
                unsafe extern "C" fn $name() {
                    jump_to_result!(find, ORIGINAL)
                }
            }
        )*)*

        /// A search takes the loader's lock, which a handler must not wait for. So all are made when
        /// the library is loaded, and only an earlier constructor that throws makes its own.
        extern "C" fn find_all() {
            $($(find(&$name::ORIGINAL);)*)*
        }
    };
}

forward! {
    c"GCC_3.0": _Unwind_DeleteException, _Unwind_ForcedUnwind, _Unwind_GetDataRelBase, _Unwind_GetGR,
        _Unwind_GetIP, _Unwind_GetLanguageSpecificData, _Unwind_GetRegionStart, _Unwind_GetTextRelBase,
        _Unwind_RaiseException, _Unwind_Resume, _Unwind_SetGR, _Unwind_SetIP;
    c"GCC_3.3": _Unwind_Backtrace, _Unwind_FindEnclosingFunction, _Unwind_GetCFA,
        _Unwind_Resume_or_Rethrow;
    c"GCC_4.2.0": _Unwind_GetIPInfo;
}

#[used]
#[unsafe(link_section = ".init_array")]
static AT_LOAD: extern "C" fn() = find_all;
