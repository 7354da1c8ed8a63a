//! What runs in the signal handler.

use std::ffi::{c_int, c_void};
use std::sync::atomic::Ordering::Relaxed;

use super::schedule::Schedule;
use super::timer::Sender;
use super::{host_handler, signal};
use crate::os::linux::clock;
use crate::os::linux::context::registers_from_context;
use crate::os::linux::errno::SavedErrno;
use crate::os::linux::signal_mask::{AllSignalsBlocked, SignalMask};
use crate::os::linux::thread::{self, Identity};
use crate::sync::Published;
use crate::walk::{Lease, Start, Walker};

/// The running sampler's schedule.
pub(super) static RUNNING: Published<Schedule> = Published::new();

/// The host's handler may end its thread, which unwinds through here.
pub(super) unsafe extern "C-unwind" fn on_signal(
    number: c_int,
    info: *mut libc::siginfo_t,
    context: *mut c_void,
) {
    if context.is_null() {
        return;
    }
    // SAFETY: the kernel gave these arguments, and blocks every signal that the C library could name
    // for this handler. A host's handler that passes a signal on has the documented duty to do so.
    unsafe {
        let sender = Sender::of(info);
        if signal::in_use() == Some(number) && !host_handler::has_passed_back(number, context) {
            let _errno = SavedErrno::new();
            let _rest_blocked = (!SignalMask::FITS_IN_C_SET).then(AllSignalsBlocked::new);
            claim_and_sample(sender, context);
        }
        if !sender.is_ours() {
            host_handler::run(number, info, context);
        }
    }
}

/// # Safety
///
/// `context` must be the kernel's, and every signal must be blocked.
unsafe fn claim_and_sample(sender: Sender, context: *const c_void) {
    let Ok(mut lease) = Lease::claim(Identity::current()) else {
        if let Some(schedule) = RUNNING.get() {
            schedule.session.losses.busy.fetch_add(1, Relaxed);
        }
        return;
    };
    // SAFETY: the caller's promise.
    unsafe { lease.on_spare_stack(|lease| sample(lease, sender, context)) };
}

/// # Safety
///
/// `context` must be the kernel's.
#[inline(never)]
unsafe fn sample(lease: &mut Lease, sender: Sender, context: *const c_void) {
    // SAFETY: the caller's promise.
    let registers = unsafe { registers_from_context(context) };
    let start = Start::trusted(&registers, Walker::SAMPLER_BUDGET);
    let sample_by = |lease: &mut Lease, schedule: Option<&Schedule>| {
        if let Some(schedule) = schedule {
            take_turn(schedule, lease, sender, &start);
        }
    };
    // SAFETY: the one sweep of `RUNNING`, when a sampler stops, asks `is_pinned`.
    unsafe { lease.with_pinned(&RUNNING, sample_by) };
}

fn take_turn(schedule: &Schedule, lease: &mut Lease, sender: Sender, start: &Start<'_>) {
    let now = clock::now();
    schedule.with_choices(lease, |lease, choices| {
        let Some(turn) = schedule.turn_of(start.thread.tid, choices, sender, now) else { return };
        // The cost is CPU time, so that being preempted in here costs no samples.
        let began = turn.is_paced().then(clock::own_cpu_time);
        schedule.session.push(|sample| {
            sample.capture.take(start, lease);
            sample.kernel_name = (!start.has_registered_name(lease.world()))
                .then(|| lease.recent_names().get(start.thread.tid, now, thread::kernel_name));
            (sample.thread, sample.time, sample.weight) = (start.thread, now, turn.weight);
        });
        if let Some(began) = began {
            schedule.charge(&turn, clock::own_cpu_time().saturating_sub(began));
        }
    });
}
