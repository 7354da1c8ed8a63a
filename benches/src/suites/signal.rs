//! What a sample adds to the signal that it is taken in.

use std::cell::RefCell;
use std::ffi::{c_int, c_void};
use std::{mem, ptr};

use unwind_sampler::{Capture, registers_from_context};

use super::hot_stack::on_hot_stack;
use crate::clock::{Stopwatch, time_calls};
use crate::harness::Bench;

const SIGNALS: usize = 200;
const DEPTH: usize = 64;

thread_local!(static STATE: RefCell<(Capture, Stopwatch)> = RefCell::new((Capture::with_capacity(DEPTH), Stopwatch::default())));

type Handler = extern "C" fn(c_int, *mut libc::siginfo_t, *mut c_void);

extern "C" fn do_nothing(_: c_int, _: *mut libc::siginfo_t, _: *mut c_void) {}

/// The signal is synchronous, so the handler may use whatever the code that sends it does not.
extern "C" fn take_sample(_: c_int, _: *mut libc::siginfo_t, context: *mut c_void) {
    STATE.with_borrow_mut(|(capture, watch)| {
        watch.time(|| {
            // SAFETY: this is the kernel's context for this handler.
            capture.at(&unsafe { registers_from_context(context) }).unwrap();
            1
        });
        assert_eq!(capture.frames().len(), DEPTH);
    });
}

/// Nanoseconds for each round trip.
fn send_signals(handler: Handler) -> f64 {
    let mut time = 0.0;
    // SAFETY: the action is valid when zeroed, and nothing else here uses the signal.
    unsafe {
        let mut action: libc::sigaction = mem::zeroed();
        (action.sa_sigaction, action.sa_flags) = (handler as usize, libc::SA_SIGINFO);
        libc::sigaction(libc::SIGUSR1, &action, ptr::null_mut());
        let (process, thread) = (libc::getpid(), libc::gettid());
        let send =
            || usize::from(libc::syscall(libc::SYS_tgkill, process, thread, libc::SIGUSR1) == 0);
        on_hot_stack(false, &mut |_| time = time_calls(SIGNALS, send));
    }
    time
}

pub(crate) fn run(bench: &mut Bench) {
    let work = format!("signal, a whole sample of {DEPTH} frames");
    unwind_sampler::init();
    let pass = |side| {
        if side == 1 {
            return send_signals(do_nothing);
        }
        STATE.with_borrow_mut(|(_, watch)| *watch = Stopwatch::default());
        send_signals(take_sample);
        STATE.with_borrow(|(_, watch)| watch.nanoseconds_per_unit())
    };
    if let Some([ours, empty]) = bench.compare(&work, ["ours", "empty handler"], pass) {
        bench
            .table
            .row(&work, ours)
            .beside("an empty signal", empty)
            .goal(8.0)
            .note("timed within the handler");
    }
}
