//! libunwind's error codes.

use std::ffi::{CStr, c_char, c_int};

use unwind_sampler::Unavailable;
use unwind_sampler::unwind_core::Cause;

use crate::export::export_as;

/// The errors that this library gives, with the negative values that functions return.
#[derive(Clone, Copy)]
pub(crate) enum Error {
    Unspecified = -1,
    NoMemory = -2,
    BadRegister = -3,
    ReadOnlyRegister = -4,
    BadFrame = -7,
    Invalid = -8,
    NoInfo = -10,
}

impl From<Unavailable> for Error {
    fn from(reason: Unavailable) -> Self {
        if reason == Unavailable::NotInitialized { Self::NoMemory } else { Self::Unspecified }
    }
}

impl From<Cause> for Error {
    fn from(cause: Cause) -> Self {
        match cause {
            Cause::NoUnwindInfo | Cause::ModuleChanged => Self::NoInfo,
            _ => Self::BadFrame,
        }
    }
}

/// Runs the body of a function, and gives what that returns to C.
#[inline(always)]
pub(crate) fn status(body: impl FnOnce() -> Result<c_int, Error>) -> c_int {
    body().unwrap_or_else(|error| error as c_int)
}

/// What `unw_strerror` returns for 0, -1 and so on. Programs print these and compare them.
const MESSAGES: [&CStr; 11] = [
    c"no error",
    c"unspecified (general) error",
    c"out of memory",
    c"bad register number",
    c"attempt to write read-only register",
    c"stop unwinding",
    c"invalid IP",
    c"bad frame",
    c"unsupported operation or bad value",
    c"unwind info has unsupported version",
    c"no unwind info found",
];

export_as! { "_U"
    fn strerror(code: c_int) -> *const c_char {
        let message = usize::try_from(code.wrapping_neg()).ok().and_then(|index| MESSAGES.get(index));
        message.unwrap_or(&c"invalid error code").as_ptr()
    }
}
