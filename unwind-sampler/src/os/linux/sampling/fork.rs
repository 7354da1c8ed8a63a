//! Keeps the sampler's signal out of a `fork`, and stops the sampler in the child.
//!
//! These handlers run among the host's, in any order. So they take no lock, allocate nothing and
//! wait for nobody.

use std::ffi::c_int;
use std::sync::atomic::Ordering::SeqCst;
use std::sync::atomic::{AtomicBool, AtomicU64};

use super::signal;
use crate::os::linux::signal_mask::SignalMask;
use crate::os::linux::thread::Identity;

/// For each thread in which a signal has been blocked for a fork, its descriptor above a byte with
/// the signal. A thread-local would not do, since a library's are allocated when first used.
static BLOCKED: [AtomicU64; 64] = [const { AtomicU64::new(0) }; 64];

/// The handlers are installed at load, and do nothing until a sampler runs. That sampler may be
/// started by a fork handler, where most C libraries hold the lock that `pthread_atfork` takes.
#[used]
#[unsafe(link_section = ".init_array")]
static AT_LOAD: extern "C" fn() = install_handlers;

/// A sampler calls this too, since it may be started by an earlier constructor.
pub(super) extern "C" fn install_handlers() {
    static IS_INSTALLED: AtomicBool = AtomicBool::new(false);
    if !IS_INSTALLED.swap(true, SeqCst) {
        // SAFETY: the handlers are functions of this module, and take nothing.
        unsafe { libc::pthread_atfork(Some(before), Some(unblock), Some(in_child)) };
    }
}

fn this_thread() -> u64 {
    (Identity::current().descriptor as u64) << 8
}

/// Each signal restarts a fork, so one that outlasts the interval would never end.
extern "C" fn before() {
    let Some(signal) = signal::in_use() else { return };
    let (ours, entry) = (SignalMask::only(signal), this_thread() | signal as u64);
    let note = |place: &AtomicU64| place.compare_exchange(0, entry, SeqCst, SeqCst).is_ok();
    if !ours.block().overlaps(ours) && !BLOCKED.iter().any(note) {
        ours.unblock();
    }
}

/// Touches no other signal, so that what the host's handlers do to the mask stands.
extern "C" fn unblock() {
    let thread = this_thread();
    if let Some(place) = BLOCKED.iter().find(|place| place.load(SeqCst) & !0xff == thread) {
        SignalMask::only((place.swap(0, SeqCst) & 0xff) as c_int).unblock();
    }
}

extern "C" fn in_child() {
    signal::give_back_if_inherited();
    unblock();
    BLOCKED.iter().for_each(|place| place.store(0, SeqCst));
}
