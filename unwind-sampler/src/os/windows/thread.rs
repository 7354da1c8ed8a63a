//! Who a thread is.

use std::ops::Range;
use std::os::windows::io::{AsRawHandle, FromRawHandle, OwnedHandle};
use std::thread::JoinHandle;

use windows_sys::Win32::Foundation::WAIT_TIMEOUT;
use windows_sys::Win32::System::Threading::{
    GetCurrentThreadId, GetCurrentThreadStackLimits, GetProcessIdOfThread, INFINITE, OpenThread,
    THREAD_QUERY_LIMITED_INFORMATION, THREAD_SYNCHRONIZE, WaitForSingleObject,
};

/// A thread's description in UTF-8, cut short or padded with zeroes.
pub(crate) type KernelName = [u8; 64];

#[derive(Clone, Copy, Default)]
pub(crate) struct Identity {
    /// Windows has no second name for a thread, so this is the id again.
    pub(crate) descriptor: usize,
    pub(crate) tid: u32,
}

impl Identity {
    #[inline]
    pub(crate) fn current() -> Self {
        let tid = tid();
        Self { descriptor: tid as usize, tid }
    }
}

#[inline]
pub(crate) fn tid() -> u32 {
    // SAFETY: no preconditions.
    unsafe { GetCurrentThreadId() }
}

/// The whole reservation of the present stack, which may be a fiber's. It makes no system call.
#[inline]
pub(crate) fn own_stack() -> Range<usize> {
    let (mut bottom, mut top) = (0, 0);
    // SAFETY: both pointers are valid for the write.
    unsafe { GetCurrentThreadStackLimits(&mut bottom, &mut top) };
    bottom..top
}

pub(crate) fn open(tid: u32) -> Option<OwnedHandle> {
    // SAFETY: any id may be asked for, and a handle that comes back is ours to close.
    unsafe {
        let handle = OpenThread(THREAD_QUERY_LIMITED_INFORMATION | THREAD_SYNCHRONIZE, 0, tid);
        (!handle.is_null()).then(|| OwnedHandle::from_raw_handle(handle))
    }
}

/// Whether this process has such a thread.
pub(crate) fn is_alive(tid: u32) -> bool {
    // SAFETY: the handle is open.
    let is_ours = |thread: &OwnedHandle| unsafe { GetProcessIdOfThread(thread.as_raw_handle()) } == std::process::id();
    open(tid).is_some_and(|thread| is_ours(&thread) && !has_exited(&thread))
}

pub(super) fn has_exited(thread: &OwnedHandle) -> bool {
    // SAFETY: the handle is open.
    unsafe { WaitForSingleObject(thread.as_raw_handle(), 0) != WAIT_TIMEOUT }
}

/// At the process's exit the system has ended the thread already, at which Rust's `join` panics.
pub(crate) fn wait_for<T>(thread: JoinHandle<T>) {
    // SAFETY: the handle is open.
    unsafe { WaitForSingleObject(thread.as_raw_handle(), INFINITE) };
}
