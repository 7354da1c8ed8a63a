//! Runs the body of a function, and turns its outcome into a status.

use std::cell::RefCell;
use std::ffi::{CString, c_char};
use std::fmt::Display;
use std::panic::{AssertUnwindSafe, catch_unwind};

use unwind_process::{LoadError, LoadErrorKind};

use super::argument::c_string;
use super::status::{Fault, message};
use super::{UWC_ERROR_ARCHITECTURE, UWC_ERROR_FILE, UWC_ERROR_INTERNAL, UWC_OK, uwc_status};

/// A failure with a message of its own.
pub(crate) struct Error {
    status: uwc_status,
    message: String,
}

impl Error {
    pub(crate) fn new(status: uwc_status, message: impl Display) -> Self {
        Self { status, message: message.to_string() }
    }
}

impl From<Fault> for Error {
    #[cold]
    fn from(Fault(status, argument): Fault) -> Self {
        Self::new(status, format_args!("{argument}: {}", message(status as i32).to_string_lossy()))
    }
}

impl From<LoadError> for Error {
    fn from(error: LoadError) -> Self {
        match error.kind() {
            LoadErrorKind::WrongArchitecture { .. } => Self::new(UWC_ERROR_ARCHITECTURE, error),
            _ => Self::new(UWC_ERROR_FILE, error),
        }
    }
}

thread_local! {
    static LAST_ERROR: RefCell<CString> = RefCell::default();
}

pub(crate) fn set_last_error(message: &str) {
    // A destructor at the thread's exit may get here after the message has gone.
    let _ = LAST_ERROR.try_with(|last| last.replace(c_string(message.as_bytes())));
}

/// For a function that says "Handler: no".
#[inline]
pub(crate) fn call(body: impl FnOnce() -> Result<(), Error>) -> uwc_status {
    let error = match catch_unwind(AssertUnwindSafe(body)) {
        Ok(Ok(())) => return UWC_OK,
        Ok(Err(error)) => error,
        Err(panic) => {
            let text = panic.downcast_ref::<String>().map(String::as_str);
            let text = text.or(panic.downcast_ref::<&str>().copied()).unwrap_or_default();
            Error::new(UWC_ERROR_INTERNAL, format_args!("the library panicked: {text}"))
        }
    };
    set_last_error(&error.message);
    error.status
}

/// For a function that says "Handler: yes", and so must not touch a thread-local.
#[inline(always)]
pub(crate) fn call_in_handler(body: impl FnOnce() -> Result<(), Fault>) -> uwc_status {
    match catch_unwind(AssertUnwindSafe(body)) {
        Ok(Ok(())) => UWC_OK,
        Ok(Err(Fault(status, _))) => status,
        Err(_) => UWC_ERROR_INTERNAL,
    }
}

/// The cause of this thread's last error, such as which argument or file was wrong. Only functions
/// that say "Handler: no" set it; for the others there is `uwc_status_message`.
///
/// The text is the library's, never null, and lasts until the thread's next such call. Handler: no.
#[unsafe(no_mangle)]
pub extern "C" fn uwc_last_error() -> *const c_char {
    LAST_ERROR.try_with(|last| last.borrow().as_ptr()).unwrap_or(c"".as_ptr())
}

#[cfg(test)]
mod tests {
    use std::ffi::CStr;

    use super::*;

    #[test]
    fn a_panic_becomes_a_status_with_its_message() {
        assert_eq!(call_in_handler(|| panic!("lost")), UWC_ERROR_INTERNAL);
        assert_eq!(call(|| panic!("at\0{}", std::hint::black_box(7))), UWC_ERROR_INTERNAL);
        // SAFETY: the text lasts until the next call.
        assert_eq!(unsafe { CStr::from_ptr(uwc_last_error()) }, c"the library panicked: at?7");
    }
}
