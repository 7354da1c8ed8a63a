//! What runs in the signal handler.

use std::ffi::{c_int, c_void};
use std::sync::atomic::Ordering::Relaxed;
use std::sync::atomic::{AtomicBool, AtomicU64};
use std::sync::{Arc, OnceLock};
use std::thread::Thread;
use std::time::Duration;

use super::options::{Clock, Options};
use super::queue::Queue;
use super::signal;
use super::timer::Expiry;
use crate::pool::Lease;
use crate::sys::{self, Identity, SavedErrno};
use crate::walk::Start;
use crate::{Capture, arch};

/// Samples for which no workspace was free. Without one, the session cannot be reached.
pub(super) static BUSY: AtomicU64 = AtomicU64::new(0);

/// The process-wide timer also interrupts threads that have their own, so it is kept slow.
const MIN_PROCESS_INTERVAL: Duration = Duration::from_millis(4);

/// What handlers share with the sampler's thread. They find it in the world.
pub(crate) struct Session {
    pub(super) options: Options,
    pub(super) queue: Queue<RawSample>,
    pub(super) overflowed: AtomicU64,
    pub(super) collector: OnceLock<Thread>,
    pub(super) is_stopping: AtomicBool,
}

pub(super) struct RawSample {
    pub(super) capture: Capture,
    pub(super) thread: Identity,
    pub(super) thread_name: [u8; 16],
    pub(super) time: u64,
    pub(super) weight: u64,
}

impl Session {
    pub(super) fn new(options: Options) -> Arc<Self> {
        let empty = || RawSample {
            capture: Capture::with_capacity(options.max_frames),
            thread: Identity { descriptor: 0, tid: 0 },
            thread_name: [0; 16],
            time: 0,
            weight: 0,
        };
        Arc::new(Self {
            queue: Queue::new(options.buffer, empty),
            overflowed: AtomicU64::new(0),
            collector: OnceLock::new(),
            is_stopping: AtomicBool::new(false),
            options,
        })
    }

    pub(super) fn process_interval(&self) -> Duration {
        self.options.interval().max(MIN_PROCESS_INTERVAL)
    }

    /// The nanoseconds that a signal stands for, or `None` if it is no sample of this thread.
    fn weight(&self, expiry: Option<Expiry>, is_noticed: impl Fn() -> Option<bool>) -> Option<u64> {
        let (interval, count) = match expiry {
            Some(Expiry { is_process_wide: false, intervals }) => {
                (self.options.interval(), intervals)
            }
            Some(Expiry { intervals, .. }) if is_noticed().is_none() => {
                (self.process_interval(), intervals)
            }
            None if self.options.clock == Clock::External
                && is_noticed().unwrap_or(self.options.all_threads) =>
            {
                (self.options.interval(), 1)
            }
            _ => return None,
        };
        Some(count.saturating_mul(interval.as_nanos() as u64))
    }
}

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
    // SAFETY: the kernel gave these arguments, and blocks every signal for this handler. A host's
    // handler that passes a signal on has the documented duty to do the same.
    unsafe {
        let expiry = Expiry::of(info);
        claim_and_sample(expiry, context);
        if expiry.is_none() {
            signal::pass_to_host(number, info, context);
        }
    }
}

/// # Safety
///
/// `context` must be the kernel's, and every signal must be blocked.
unsafe fn claim_and_sample(expiry: Option<Expiry>, context: *const c_void) {
    let Ok(mut lease) = Lease::claim(Identity::current()) else {
        BUSY.fetch_add(1, Relaxed);
        return;
    };
    // SAFETY: the caller's promise.
    unsafe { lease.on_spare_stack(|lease| sample(lease, expiry, context)) };
}

/// # Safety
///
/// `context` must be the kernel's.
#[inline(never)]
unsafe fn sample(lease: &mut Lease, expiry: Option<Expiry>, context: *const c_void) {
    // SAFETY: the caller's promise.
    let registers = unsafe { arch::registers_from_context(context) };
    let start = Start::interrupted(&registers);
    let world = lease.keep_world();
    let Some(session) = &world.session else { return };
    let Some(weight) =
        session.weight(expiry, || world.noticed.get(start.thread.tid.into()).copied())
    else {
        return;
    };
    let waiting = session.queue.push(|sample| {
        sample.capture.take(&start, lease);
        sample.thread = start.thread;
        if world.registration(start.thread).is_none() {
            sample.thread_name = sys::thread_name();
        }
        sample.time = sys::nanoseconds(libc::CLOCK_MONOTONIC);
        sample.weight = weight;
    });
    if waiting.is_none() {
        session.overflowed.fetch_add(1, Relaxed);
    }
    if waiting.is_none_or(|waiting| waiting >= session.queue.size() / 4)
        && let Some(collector) = session.collector.get()
    {
        // On Linux this is one atomic swap, and a futex call if the thread sleeps.
        collector.unpark();
    }
}
