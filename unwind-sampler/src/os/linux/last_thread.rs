//! Notices that the sampler's thread is the only one left, so that it does not keep the process alive.

use std::fs;
use std::io::ErrorKind;
use std::os::unix::fs::MetadataExt;
use std::sync::atomic::AtomicU32;
use std::sync::atomic::Ordering::Relaxed;

pub(super) const TASKS: &str = "/proc/self/task";

/// How many threads the kernel lists, counting a main thread that has exited. Unlike reading the
/// folder, this needs no descriptor, which the host might close under us.
pub(super) fn thread_count() -> Option<u64> {
    fs::metadata(TASKS).ok()?.nlink().checked_sub(2)
}

pub(crate) struct LastThreadCheck {
    /// glibc's count of running threads, which it exports for debuggers. It needs no `/proc`, and
    /// leaves out the threads of an emulator and of `io_uring`.
    glibc_count: Option<&'static AtomicU32>,
}

impl LastThreadCheck {
    /// This takes the loader's lock, so it is not for the sampler's thread.
    pub(crate) fn new() -> Self {
        if !cfg!(target_env = "gnu") {
            return Self { glibc_count: None };
        }
        // SAFETY: the symbol is an `unsigned int` of the C library's, which it changes atomically.
        let glibc_count = unsafe {
            let count = libc::dlsym(libc::RTLD_DEFAULT, c"__nptl_nthreads".as_ptr());
            libc::dlerror(); // Leave no error for the host to find.
            count.cast::<AtomicU32>().as_ref()
        };
        Self { glibc_count }
    }

    /// Whether the calling thread, which is not the main one, is all that still runs.
    pub(crate) fn is_alone(&self) -> bool {
        // A main thread that has exited stays listed, but has no root folder any more.
        let has_main_exited =
            || fs::read_link("/proc/self/root").is_err_and(|e| e.kind() == ErrorKind::NotFound);
        // The count comes last, since the main thread may start another just before it exits.
        self.glibc_count.is_some_and(|count| count.load(Relaxed) == 1)
            || (has_main_exited() && thread_count() == Some(2))
    }
}
