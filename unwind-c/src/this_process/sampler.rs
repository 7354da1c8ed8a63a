//! The sampling profiler, and the threads that it samples.

use std::ffi::{c_char, c_int};

use unwind_sampler::{Clock, Options, Sampler, ThreadId};

use self::uwc_clock::*;
use super::recording::uwc_recording;
use crate::boundary::argument::{choice, required, text};
use crate::boundary::growable::{self, Growable};
use crate::boundary::handle::{self, Handle};
use crate::boundary::{
    Error, Fault, UWC_ERROR_ALREADY_RUNNING, UWC_ERROR_ARGUMENT, UWC_ERROR_SYSTEM, call, uwc_status,
};

/// Samples this process's threads. There is one at a time. In the child of a `fork` it has stopped, and
/// holds no samples.
pub struct uwc_sampler(Sampler);

impl Handle for uwc_sampler {
    const TAG: [u8; 8] = *b"uwc samp";
}

/// What decides when a thread is sampled.
#[repr(C)]
pub enum uwc_clock {
    /// Its own time on a CPU.
    UWC_CLOCK_CPU = 0,
    /// Real time, whether it runs or waits. Under Linux, some system calls then fail with `EINTR`.
    UWC_CLOCK_WALL = 1,
    /// Nothing here: you send it the signal. Only for Linux.
    UWC_CLOCK_EXTERNAL = 2,
}

const CLOCKS: [(u32, Clock); 3] = [
    (UWC_CLOCK_CPU as u32, Clock::Cpu),
    (UWC_CLOCK_WALL as u32, Clock::Wall),
    (UWC_CLOCK_EXTERNAL as u32, Clock::External),
];

#[derive(Clone, Copy)]
#[repr(C)]
pub struct uwc_sampler_options {
    size: usize,
    /// A `uwc_clock`.
    clock: u32,
    /// Samples in each second of a thread's clock, up to 10,000. The default is 1,000.
    frequency: u32,
    /// Only for Linux. The default is `SIGPROF`. A handler that it already has goes on getting your own signals.
    signal: c_int,
    /// Unless 0, a thread is sampled only after `uwc_sampler_select`.
    selected_threads_only: u32,
    /// Native frames in a sample, up to 65,536. The default is 1,024.
    max_frames: u32,
    /// Samples that may wait for the sampler's own thread, up to 65,536. The default is 512.
    buffered_samples: u32,
}

// SAFETY: it starts with its size, and has only numbers.
unsafe impl Growable for uwc_sampler_options {}

impl uwc_sampler_options {
    fn to_options(self) -> Result<Options, Fault> {
        let mut options = Options::new()
            .with_clock(choice(self.clock, &CLOCKS, "clock")?)
            .with_all_threads(self.selected_threads_only == 0);
        if self.frequency != 0 {
            options = options.with_frequency(self.frequency);
        }
        #[cfg(unix)]
        if self.signal != 0 {
            options = options.with_signal(self.signal);
        }
        if self.max_frames != 0 {
            options = options.with_max_frames(self.max_frames as usize);
        }
        if self.buffered_samples != 0 {
            options = options.with_buffer(self.buffered_samples as usize);
        }
        Ok(options)
    }
}

impl From<unwind_sampler::Error> for Error {
    fn from(error: unwind_sampler::Error) -> Self {
        let status = match error {
            unwind_sampler::Error::AlreadyRunning => UWC_ERROR_ALREADY_RUNNING,
            unwind_sampler::Error::System { .. } => UWC_ERROR_SYSTEM,
            _ => UWC_ERROR_ARGUMENT,
        };
        Self::new(status, error)
    }
}

fn thread_or_current(tid: u32) -> ThreadId {
    if tid == 0 { ThreadId::current() } else { ThreadId::new(tid) }
}

/// Starts one thread of its own, and under Linux a signal handler and timers. `options` may be null.
/// Handler: no.
#[unsafe(no_mangle)]
pub unsafe extern "C" fn uwc_sampler_start(
    options: *const uwc_sampler_options,
    result: *mut *mut uwc_sampler,
) -> uwc_status {
    // SAFETY: the header's rules.
    unsafe {
        handle::create(result, || {
            let options = growable::read_or_default(options, "options")?.to_options()?;
            Ok(uwc_sampler(Sampler::start(options)?))
        })
    }
}

/// Starts sampling a thread, or with 0 this one. Its id is that of `gettid` or `GetCurrentThreadId`, or the
/// low half of that of `pthread_threadid_np`. Handler: no.
#[unsafe(no_mangle)]
pub unsafe extern "C" fn uwc_sampler_select(sampler: *const uwc_sampler, tid: u32) -> uwc_status {
    // SAFETY: the header's rules.
    call(|| Ok(unsafe { handle::get(sampler, "sampler") }?.0.select(thread_or_current(tid))?))
}

/// Stops sampling a thread, given as for `uwc_sampler_select`. Handler: no.
#[unsafe(no_mangle)]
pub unsafe extern "C" fn uwc_sampler_deselect(sampler: *const uwc_sampler, tid: u32) -> uwc_status {
    call(|| {
        // SAFETY: the header's rules.
        unsafe { handle::get(sampler, "sampler") }?.0.deselect(thread_or_current(tid));
        Ok(())
    })
}

/// Takes the samples since the start or the last call, while sampling goes on. They stay in memory until
/// they are taken, so call this now and then in a long run. Handler: no.
#[unsafe(no_mangle)]
pub unsafe extern "C" fn uwc_sampler_take(
    sampler: *const uwc_sampler,
    result: *mut *mut uwc_recording,
) -> uwc_status {
    // SAFETY: the header's rules.
    unsafe {
        handle::create(result, || Ok(uwc_recording(handle::get(sampler, "sampler")?.0.take())))
    }
}

/// Stops and frees the sampler. The samples that have not been taken go to `result`, unless that is
/// null. Handler: no.
#[unsafe(no_mangle)]
pub unsafe extern "C" fn uwc_sampler_stop(
    sampler: *mut uwc_sampler,
    result: *mut *mut uwc_recording,
) -> uwc_status {
    // SAFETY: the header's rules.
    unsafe {
        if result.is_null() {
            return handle::free(sampler, "sampler");
        }
        handle::create(result, || Ok(uwc_recording(handle::take(sampler, "sampler")?.0.stop())))
    }
}

/// Gives this thread a name in profiles, and records the exact bounds of its stack, until it ends. This
/// is optional: other threads go by the kernel's name. Handler: no.
#[unsafe(no_mangle)]
pub unsafe extern "C" fn uwc_register_thread(name: *const c_char) -> uwc_status {
    call(|| {
        // SAFETY: the header's rules.
        unwind_sampler::register_thread(&required(unsafe { text(name) }, "name")?);
        Ok(())
    })
}

/// Undoes `uwc_register_thread` before the thread ends. Handler: no.
#[unsafe(no_mangle)]
pub extern "C" fn uwc_unregister_thread() -> uwc_status {
    call(|| {
        unwind_sampler::unregister_thread();
        Ok(())
    })
}
