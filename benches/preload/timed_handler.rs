//! A library that samples the program it is preloaded into, and times each signal's handler.
//!
//! With `TIMED_HANDLER=sampler` that is the sampler's handler, and with any other value one that walks
//! with no budget. At exit it writes each time to standard error, in nanoseconds of the thread's CPU
//! time, so that being preempted does not count.

#![cfg(all(target_os = "linux", target_arch = "x86_64"))]

use std::ffi::{c_int, c_void};
use std::ops::ControlFlow;
use std::sync::OnceLock;
use std::sync::atomic::Ordering::Relaxed;
use std::sync::atomic::{AtomicU64, AtomicUsize};
use std::{env, mem, ptr};

use unwind_sampler::{Clock, Options, Sampler, Walker, registers_from_context};

type Handler = extern "C" fn(c_int, *mut libc::siginfo_t, *mut c_void);

static TIMED: OnceLock<(Handler, Sampler)> = OnceLock::new();
static TIMES: [AtomicU64; 1 << 16] = [const { AtomicU64::new(0) }; 1 << 16];
static COUNT: AtomicUsize = AtomicUsize::new(0);

#[used]
#[unsafe(link_section = ".init_array")]
static AT_LOAD: extern "C" fn() = start;

extern "C" fn start() {
    let is_sampler = env::var("TIMED_HANDLER").is_ok_and(|value| value == "sampler");
    let sampler = Sampler::start(Options::new().with_clock(Clock::Wall)).unwrap();
    // SAFETY: the sampler has installed a handler of this type, whose flags and mask are kept.
    unsafe {
        let mut action: libc::sigaction = mem::zeroed();
        libc::sigaction(libc::SIGPROF, ptr::null(), &mut action);
        let samplers = mem::transmute::<usize, Handler>(action.sa_sigaction);
        TIMED.set((if is_sampler { samplers } else { walk_without_budget }, sampler)).unwrap();
        action.sa_sigaction = time_handler as Handler as usize;
        libc::sigaction(libc::SIGPROF, &action, ptr::null_mut());
        libc::atexit(report);
    }
}

extern "C" fn walk_without_budget(_: c_int, _: *mut libc::siginfo_t, context: *mut c_void) {
    // A walk can outlast the interval, and then node would never get past that instruction.
    static RESTS_UNTIL: AtomicU64 = AtomicU64::new(0);
    let began = read(libc::CLOCK_MONOTONIC);
    if began < RESTS_UNTIL.load(Relaxed) {
        return;
    }
    // SAFETY: this is the kernel's context for this handler.
    let registers = unsafe { registers_from_context(context) };
    let _ = Walker::new().for_each_frame_at(&registers, |_| ControlFlow::Continue(()));
    let now = read(libc::CLOCK_MONOTONIC);
    RESTS_UNTIL.fetch_max(now + (now - began), Relaxed);
}

extern "C" fn time_handler(signal: c_int, info: *mut libc::siginfo_t, context: *mut c_void) {
    let Some((handler, _)) = TIMED.get() else { return };
    let began = read(libc::CLOCK_THREAD_CPUTIME_ID);
    handler(signal, info, context);
    let time = read(libc::CLOCK_THREAD_CPUTIME_ID) - began;
    if let Some(place) = TIMES.get(COUNT.fetch_add(1, Relaxed)) {
        place.store(time, Relaxed);
    }
}

fn read(clock: libc::clockid_t) -> u64 {
    let mut time = libc::timespec { tv_sec: 0, tv_nsec: 0 };
    // SAFETY: the call only fills in `time`.
    unsafe { libc::clock_gettime(clock, &mut time) };
    time.tv_sec as u64 * 1_000_000_000 + time.tv_nsec as u64
}

extern "C" fn report() {
    let times = TIMES.iter().take(COUNT.load(Relaxed));
    eprint!("{}", times.map(|time| format!("{}\n", time.load(Relaxed))).collect::<String>());
}
