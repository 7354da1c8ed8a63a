//! The error codes.

use std::ffi::{CStr, c_char};

/// What a function returns.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
#[repr(i32)]
pub enum uwc_status {
    UWC_OK = 0,
    UWC_ERROR_NULL = -1,
    UWC_ERROR_HANDLE = -2,
    UWC_ERROR_SIZE = -3,
    UWC_ERROR_ARGUMENT = -4,
    UWC_ERROR_ARCHITECTURE = -5,
    UWC_ERROR_FILE = -6,
    UWC_ERROR_SYSTEM = -7,
    UWC_ERROR_NOT_FOUND = -8,
    UWC_ERROR_NOT_INITIALIZED = -9,
    UWC_ERROR_BUSY = -10,
    UWC_ERROR_ALREADY_RUNNING = -11,
    UWC_ERROR_INTERNAL = -12,
}

/// A failure that needs no allocation, with the name of the argument that is to blame.
#[derive(Clone, Copy, Debug)]
pub(crate) struct Fault(pub(crate) uwc_status, pub(crate) &'static str);

/// Those of 0, -1 and so on.
const MESSAGES: [&CStr; 13] = [
    c"success",
    c"a pointer that is needed is null",
    c"not a live handle or scope of the right type",
    c"a struct's size is wrong, or it sets fields that this version lacks; use UWC_PREPARE",
    c"an argument is out of range",
    c"the architectures do not match",
    c"a file cannot be used",
    c"the system refused",
    c"there is no such thing",
    c"uwc_init has not been called",
    c"too many walks are under way at once, or the thread is exiting",
    c"a sampler is already running in this process",
    c"a bug in the library made it panic",
];

pub(super) fn message(status: i32) -> &'static CStr {
    let index = usize::try_from(status.wrapping_neg()).ok();
    index.and_then(|index| MESSAGES.get(index)).unwrap_or(&c"not a status of this version")
}

/// What a `uwc_status` means. The text is static, and never null. Handler: yes.
#[unsafe(no_mangle)]
pub extern "C" fn uwc_status_message(status: i32) -> *const c_char {
    message(status).as_ptr()
}
