//! Who a thread is.

use std::ops::Range;

/// A thread's name, padded with zeroes.
pub(crate) type KernelName = [u8; 64];

#[derive(Clone, Copy, Default)]
pub(crate) struct Identity {
    /// The `pthread_t`.
    pub(crate) descriptor: usize,
    pub(crate) tid: u32,
}

impl Identity {
    #[inline]
    pub(crate) fn current() -> Self {
        // SAFETY: no preconditions.
        Self { descriptor: unsafe { libc::pthread_self() }, tid: tid() }
    }
}

/// It takes no lock, and makes no system call.
#[inline]
pub(crate) fn tid() -> u32 {
    let mut id = 0;
    // SAFETY: null stands for the current thread, and `id` is valid for the write.
    unsafe { libc::pthread_threadid_np(0, &mut id) };
    id as u32
}

/// It takes no lock, and makes no system call.
#[inline]
pub(crate) fn own_stack() -> Range<usize> {
    stack_of(Identity::current().descriptor)
}

/// For another thread this takes a lock. It is empty if that thread has gone.
pub(super) fn stack_of(thread: libc::pthread_t) -> Range<usize> {
    // SAFETY: both look a thread up in the library's list before they read it. If it is not there, the
    // top is the small number of an error.
    let (top, size) = unsafe {
        (libc::pthread_get_stackaddr_np(thread).addr(), libc::pthread_get_stacksize_np(thread))
    };
    top.checked_sub(size).map_or(0..0, |bottom| bottom..top)
}

pub(crate) fn wait_for<T>(thread: std::thread::JoinHandle<T>) {
    let _ = thread.join();
}
