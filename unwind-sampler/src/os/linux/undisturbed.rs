//! Runs ordinary code from anywhere in the host: a handler, an allocator or a nearly full stack.

use std::ffi::c_int;
use std::sync::atomic::AtomicU32;
use std::sync::atomic::Ordering::Relaxed;

use super::errno::SavedErrno;
use super::signal_mask::AllSignalsBlocked;
use super::thread;
use crate::os::unix::pages::SpareStack;

/// The ids of the threads that are in `run_undisturbed`. A thread-local would not do, since a
/// library's are allocated when first used.
static INSIDE: [AtomicU32; 256] = [const { AtomicU32::new(0) }; 256];

/// Runs `work` on a new stack, where no signal or cancellation can interrupt it, and keeps `errno`.
///
/// It does not run if memory is short, or if this thread is in here already. That happens when the
/// host has wrapped a function such as `mmap`, and takes a backtrace in it.
pub(crate) fn run_undisturbed(mut work: impl FnMut()) {
    let (_errno, _blocked, tid) = (SavedErrno::new(), AllSignalsBlocked::new(), thread::tid());
    if INSIDE.iter().any(|place| place.load(Relaxed) == tid) {
        return;
    }
    let enter = |place: &&AtomicU32| place.compare_exchange(0, tid, Relaxed, Relaxed).is_ok();
    let Some(place) = INSIDE.iter().find(enter) else { return };
    if let Some(stack) = SpareStack::new() {
        let before = set_cancel_state(CANCEL_DISABLE);
        // SAFETY: the stack is new, and a panic that reaches its start aborts.
        unsafe { stack.run(&mut work) };
        set_cancel_state(before);
    }
    place.store(0, Relaxed);
}

const CANCEL_DISABLE: c_int = 1;

/// Gives the state from before.
#[cfg(not(target_os = "android"))]
fn set_cancel_state(new: c_int) -> c_int {
    unsafe extern "C" {
        safe fn pthread_setcancelstate(new: c_int, old: &mut c_int) -> c_int;
    }
    let mut old = new;
    pthread_setcancelstate(new, &mut old);
    old
}

/// Android cannot cancel threads.
#[cfg(target_os = "android")]
fn set_cancel_state(_: c_int) -> c_int {
    CANCEL_DISABLE
}
