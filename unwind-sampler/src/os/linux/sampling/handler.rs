//! What runs in the signal handler.

use std::ffi::{c_int, c_void};
use std::sync::atomic::Ordering::Relaxed;

use super::schedule::Schedule;
use super::signal;
use super::timer::Expiry;
use crate::os::linux::clock;
use crate::os::linux::context::registers_from_context;
use crate::os::linux::errno::SavedErrno;
use crate::os::linux::signal_mask::{AllSignalsBlocked, SignalMask};
use crate::os::linux::thread::Identity;
use crate::sampler::Clock;
use crate::sync::Published;
use crate::walk::{Lease, Start, Walker};

/// The running sampler's schedule.
pub(super) static RUNNING: Published<Schedule> = Published::new();

pub(super) unsafe extern "C" fn on_signal(
    number: c_int,
    info: *mut libc::siginfo_t,
    context: *mut c_void,
) {
    // SAFETY: the kernel gave the context, or a handler that passes on what it was given.
    if signal::in_use() != Some(number) || unsafe { signal::has_come_back(context) } {
        return;
    }
    let _errno = SavedErrno::new();
    // SAFETY: the kernel gave these arguments, and blocks every signal that the C library could name
    // for this handler. A host's handler that passes a signal on has the documented duty to do so.
    unsafe {
        let expiry = Expiry::of(info);
        if let Some(schedule) = RUNNING.get() {
            let _rest_blocked = (!SignalMask::FITS_IN_C_SET).then(AllSignalsBlocked::new);
            claim_and_sample(&schedule, expiry, context);
        }
        if expiry.is_none() {
            signal::pass_to_host(number, info, context);
        }
    }
}

/// # Safety
///
/// `context` must be the kernel's, and every signal must be blocked.
unsafe fn claim_and_sample(schedule: &Schedule, expiry: Option<Expiry>, context: *const c_void) {
    let Ok(mut lease) = Lease::claim(Identity::current()) else {
        schedule.session.losses.busy.fetch_add(1, Relaxed);
        return;
    };
    // SAFETY: the caller's promise.
    unsafe { lease.on_spare_stack(|lease| sample(schedule, lease, expiry, context)) };
}

/// # Safety
///
/// `context` must be the kernel's.
#[inline(never)]
unsafe fn sample(
    schedule: &Schedule,
    lease: &mut Lease,
    expiry: Option<Expiry>,
    context: *const c_void,
) {
    let began = clock::now();
    // SAFETY: the caller's promise.
    let registers = unsafe { registers_from_context(context) };
    let start = Start::trusted(&registers, Walker::SAMPLER_BUDGET);
    let Some(turn) = schedule.turn_of(start.thread.tid, expiry, began) else { return };
    schedule.session.record(&start, lease, began, turn.weight);
    // Whoever sends the signals also sets their pace.
    if schedule.session.options.clock != Clock::External {
        schedule.charge(&turn, clock::now().saturating_sub(began));
    }
}
