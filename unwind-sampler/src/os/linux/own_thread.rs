//! The sampler's own thread.
//!
//! It is a bare POSIX thread. Rust's threads take locks as they start and end, which a child of the
//! host's `fork` could inherit.

use std::ffi::c_void;
use std::mem::MaybeUninit;
use std::panic::{AssertUnwindSafe, catch_unwind};
use std::{io, ptr};

use super::signal_mask::SignalMask;

/// The host's exit handlers may run on it, and expect a main thread's stack.
const STACK_BYTES: usize = 8 << 20;

/// Why the thread's work has ended.
#[derive(PartialEq)]
pub(crate) enum Ending {
    Stopped,
    /// The C library then ends the process, as it would have when the host's last thread exited.
    HostHasGone,
}

struct Job {
    work: Box<dyn FnOnce() -> Ending + Send>,
    creators_mask: SignalMask,
}

/// A thread that takes none of the host's signals.
pub(crate) struct OwnThread {
    /// The `pthread_t`, which is a pointer in some C libraries.
    descriptor: usize,
}

impl OwnThread {
    pub(crate) fn spawn(work: impl FnOnce() -> Ending + Send + 'static) -> io::Result<Self> {
        // The new thread inherits this, so it has no moment in which a signal could reach it.
        let creators_mask = SignalMask::all_of_the_hosts().block();
        let job = Box::into_raw(Box::new(Job { work: Box::new(work), creators_mask }));
        let (mut attributes, mut thread) = (MaybeUninit::uninit(), MaybeUninit::uninit());
        // SAFETY: the attributes are initialised before they are used, and destroyed once. The job
        // passes to the new thread, or is taken back if there is none.
        let result = unsafe {
            let attributes = attributes.as_mut_ptr();
            libc::pthread_attr_init(attributes);
            libc::pthread_attr_setstacksize(attributes, STACK_BYTES);
            let error = libc::pthread_create(thread.as_mut_ptr(), attributes, run, job.cast());
            libc::pthread_attr_destroy(attributes);
            if error == 0 {
                Ok(Self { descriptor: thread.assume_init() as usize })
            } else {
                drop(Box::from_raw(job));
                Err(io::Error::from_raw_os_error(error))
            }
        };
        creators_mask.install();
        result
    }

    /// Waits for the thread to end, unless the host's exit handlers are calling on that very thread.
    ///
    /// # Safety
    ///
    /// This process must be the one that spawned it, and not a child of a `fork`.
    pub(crate) unsafe fn join(self) {
        // SAFETY: the thread is this process's, and is joined at most once.
        unsafe {
            if libc::pthread_self() as usize != self.descriptor {
                libc::pthread_join(self.descriptor as libc::pthread_t, ptr::null_mut());
            }
        }
    }
}

extern "C" fn run(job: *mut c_void) -> *mut c_void {
    // SAFETY: this is the job that `spawn` leaked, and the name is a C string of under 16 bytes.
    let Job { work, creators_mask } = *unsafe {
        libc::prctl(libc::PR_SET_NAME, c"unwind-sampler".as_ptr());
        Box::from_raw(job.cast::<Job>())
    };
    if catch_unwind(AssertUnwindSafe(work)).is_ok_and(|ending| ending == Ending::HostHasGone) {
        // No other thread is left to take a `SIGTERM` while the exit handlers run.
        creators_mask.install();
    }
    ptr::null_mut()
}
