//! What a sample adds to the signal that it is taken in.

use std::cell::{Cell, RefCell};
use std::ffi::{c_int, c_void};
use std::mem;

use unwind_sampler::{Capture, Clock, Options, Sampler, registers_from_context};

use super::hot_stack::on_hot_stack;
use crate::clock::{Stopwatch, time_calls};
use crate::harness::Harness;

/// How many signals one pass sends. More would wake the sampler's thread, which does not happen
/// at real sampling rates.
const SIGNALS: usize = 50;
const DEPTH: usize = 64;

thread_local!(static STATE: RefCell<(Capture, Stopwatch)> = RefCell::new((Capture::with_capacity(DEPTH), Stopwatch::default())));

thread_local!(static SAMPLERS_HANDLER: Cell<Handler> = const { Cell::new(do_nothing) });

type Handler = extern "C" fn(c_int, *mut libc::siginfo_t, *mut c_void);

extern "C" fn do_nothing(_: c_int, _: *mut libc::siginfo_t, _: *mut c_void) {}

/// The thread sends this signal to itself, so the handler cannot interrupt a use of `STATE`.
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

extern "C" fn call_the_sampler(signal: c_int, info: *mut libc::siginfo_t, context: *mut c_void) {
    let handler = SAMPLERS_HANDLER.get();
    STATE.with_borrow_mut(|(_, watch)| {
        watch.time(|| {
            handler(signal, info, context);
            1
        })
    });
}

/// Sets the signal's handler, or its default, and gives the one before.
fn install(handler: libc::sighandler_t) -> libc::sighandler_t {
    // SAFETY: the actions are valid when zeroed, and nothing else here uses the signal.
    unsafe {
        let (mut action, mut old): (libc::sigaction, libc::sigaction) = mem::zeroed();
        (action.sa_sigaction, action.sa_flags) = (handler, libc::SA_SIGINFO);
        libc::sigaction(libc::SIGUSR1, &action, &mut old);
        old.sa_sigaction
    }
}

/// Nanoseconds for each round trip.
fn send_signals(handler: Handler) -> f64 {
    let mut time = 0.0;
    install(handler as usize);
    // SAFETY: the signal goes to this thread, and has a handler.
    unsafe {
        let (process, thread) = (libc::getpid(), libc::gettid());
        let send =
            || usize::from(libc::syscall(libc::SYS_tgkill, process, thread, libc::SIGUSR1) == 0);
        on_hot_stack(false, &mut |_| time = time_calls(SIGNALS, send));
    }
    time
}

pub(crate) fn run(harness: &mut Harness) {
    unwind_sampler::init();
    compare(harness, &format!("signal, a capture of {DEPTH} frames"), take_sample, || {});

    install(libc::SIG_DFL);
    let options = Options::new().with_clock(Clock::External).with_signal(libc::SIGUSR1);
    let sampler = Sampler::start(options.with_max_frames(DEPTH)).unwrap();
    // SAFETY: the sampler has just installed a handler of this type.
    SAMPLERS_HANDLER.set(unsafe { mem::transmute::<usize, Handler>(install(libc::SIG_IGN)) });
    let check = || assert_eq!(sampler.take().samples().len(), SIGNALS);
    let work = format!("signal, the sampler's handler, {DEPTH} frames");
    compare(harness, &format!("{work}, any thread"), call_the_sampler, check);
    unwind_sampler::register_thread("benchmark");
    compare(harness, &format!("{work}, registered thread"), call_the_sampler, check);
    unwind_sampler::unregister_thread();
}

fn compare(harness: &mut Harness, work: &str, handler: Handler, after_each_pass: impl Fn()) {
    let pass = |side| {
        if side == 1 {
            return send_signals(do_nothing);
        }
        STATE.with_borrow_mut(|(_, watch)| *watch = Stopwatch::default());
        send_signals(handler);
        after_each_pass();
        STATE.with_borrow(|(_, watch)| watch.nanoseconds_per_unit())
    };
    if let Some([ours, empty]) = harness.compare(work, ["ours", "empty handler"], pass) {
        harness.table.row(work, ours).beside("an empty signal", empty);
    }
}
