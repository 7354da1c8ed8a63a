//! Libraries that are opened privately. Linking them would let one's symbols replace another's.

use std::ffi::{CStr, CString, c_void};
use std::mem::transmute_copy;
use std::ptr::NonNull;

#[derive(Clone, Copy)]
pub(super) struct SharedLibrary(NonNull<c_void>);

impl SharedLibrary {
    pub(super) fn open(path: &str) -> Option<Self> {
        let (path, flags) = (CString::new(path).ok()?, libc::RTLD_NOW | libc::RTLD_LOCAL);
        // SAFETY: none of the peers does harm when it is loaded.
        NonNull::new(unsafe { libc::dlopen(path.as_ptr(), flags) }).map(Self)
    }

    /// # Safety
    ///
    /// `T` must be a pointer to what the name stands for.
    pub(super) unsafe fn symbol<T>(self, name: &CStr) -> Option<T> {
        // SAFETY: the caller's promise.
        unsafe {
            NonNull::new(libc::dlsym(self.0.as_ptr(), name.as_ptr())).map(|it| transmute_copy(&it))
        }
    }
}
