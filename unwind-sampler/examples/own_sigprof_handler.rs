//! A profiler that already has its timer, its handler and its buffer, and takes only the unwinder.

use std::collections::HashMap;
use std::error::Error;
use std::ffi::{c_int, c_void};
use std::hint::black_box;
use std::sync::Mutex;
use std::time::{Duration, Instant};
use std::{mem, ptr};

use unwind_sampler::Frame;
use unwind_sampler::unwind_profile::Symbolizer;

const DEPTH: usize = 64;

#[derive(Clone)]
struct Sample {
    frames: [Frame; DEPTH],
    length: usize,
    is_complete: bool,
}

/// The samples, and how many of them are filled. A handler only ever tries the lock.
static SAMPLES: Mutex<(Vec<Sample>, usize)> = Mutex::new((Vec::new(), 0));

extern "C" fn on_sigprof(_: c_int, _: *mut libc::siginfo_t, context: *mut c_void) {
    let Ok(mut samples) = SAMPLES.try_lock() else { return };
    let (samples, count) = &mut *samples;
    let Some(sample) = samples.get_mut(*count) else { return };

    // These lines replace `unw_init_local` and the loop over `unw_step`.
    // SAFETY: `context` is the kernel's third argument.
    let registers = unsafe { unwind_sampler::registers_from_context(context) };
    if let Ok((frames, stop)) = unwind_sampler::walk(&registers, &mut sample.frames) {
        (sample.length, sample.is_complete) = (frames.len(), stop.is_complete());
        *count += 1;
    }
}

fn set_timer(microseconds: libc::suseconds_t) {
    let interval = libc::timeval { tv_sec: 0, tv_usec: microseconds };
    let timer = libc::itimerval { it_interval: interval, it_value: interval };
    // SAFETY: `timer` is valid for the call.
    unsafe { libc::setitimer(libc::ITIMER_PROF, &timer, ptr::null_mut()) };
}

#[inline(never)]
fn fibonacci(n: u32) -> u64 {
    if n < 2 { n.into() } else { black_box(fibonacci(n - 1)) + black_box(fibonacci(n - 2)) }
}

fn main() -> Result<(), Box<dyn Error>> {
    unwind_sampler::init();
    let empty = Sample { frames: [Frame::default(); DEPTH], length: 0, is_complete: false };
    SAMPLES.lock()?.0 = vec![empty; 1000];
    // SAFETY: the handler is async-signal-safe, and has the signature that the flags say.
    unsafe {
        let mut action: libc::sigaction = mem::zeroed();
        action.sa_sigaction = on_sigprof as *const () as usize;
        action.sa_flags = libc::SA_SIGINFO | libc::SA_RESTART;
        libc::sigaction(libc::SIGPROF, &action, ptr::null_mut());
    }
    set_timer(4000);
    let end = Instant::now() + Duration::from_secs(1);
    while Instant::now() < end {
        black_box(fibonacci(20));
    }
    set_timer(0);

    let (samples, count) = &*SAMPLES.lock()?;
    let samples = &samples[..*count];
    let (space, mut symbolizer) = (unwind_sampler::address_space(), Symbolizer::new());
    let mut calls = HashMap::<String, usize>::new();
    for frame in samples.iter().flat_map(|sample| &sample.frames[..sample.length]) {
        let Some(mapping) = space.mapping_at(frame.lookup_address()) else { continue };
        let address = mapping.file_address(frame.lookup_address());
        if let Some(function) = symbolizer.name(mapping.module(), address).functions().last() {
            *calls.entry(function.name().into()).or_default() += 1;
        }
    }
    let complete = samples.iter().filter(|sample| sample.is_complete).count();
    println!("{count} samples, {complete} complete");
    if let Some((name, frames)) = calls.iter().max_by_key(|&(_, frames)| frames) {
        println!("the commonest function is {name}, with {frames} frames");
    }
    Ok(())
}
