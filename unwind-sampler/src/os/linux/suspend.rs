//! Stops a thread by having it wait in a signal handler, so that the tests can sample by suspension.

use std::ffi::{c_int, c_void};
use std::sync::atomic::Ordering::SeqCst;
use std::sync::atomic::{AtomicPtr, AtomicU32};
use std::time::{Duration, Instant};
use std::{fs, mem, process, ptr};

use super::context::registers_from_context;
use super::errno::SavedErrno;
use super::last_thread::TASKS;
use super::thread::{self, Identity, KernelName};
use super::{clock, own_stack};
use crate::os::interface::{Stopped, Thread};

/// A thread that is exiting takes no more signals.
const PATIENCE: Duration = Duration::from_millis(100);

/// The thread that is to stop. Whoever clears it, the thread or the sampler, has decided whether it does.
static WANTED: AtomicU32 = AtomicU32::new(0);
/// On the stack of the thread that waits, until the sampler clears it.
static STOPPED: AtomicPtr<Stopped> = AtomicPtr::new(ptr::null_mut());

pub(crate) struct Handle(u32);

extern "C" fn wait_here(_: c_int, _: *mut libc::siginfo_t, context: *mut c_void) {
    let (_errno, thread) = (SavedErrno::new(), Identity::current());
    if WANTED.compare_exchange(thread.tid, 0, SeqCst, SeqCst).is_ok() {
        // SAFETY: the kernel gave the context.
        let registers = unsafe { registers_from_context(context) };
        let stack = own_stack::anchor_above(registers.sp() as usize, thread).map(|top| 0..top);
        let mut stopped = Stopped { registers, descriptor: thread.descriptor, stack };
        STOPPED.store(&raw mut stopped, SeqCst);
        while STOPPED.load(SeqCst) == &raw mut stopped {
            pause();
        }
    }
}

/// Yielding would lose a whole time slice on a busy machine.
fn pause() {
    std::thread::sleep(Duration::from_micros(1));
}

impl Thread for Handle {
    fn prepare_to_sample() {
        // SAFETY: zeroes are a valid action, and the handler has the type that the flags say.
        unsafe {
            let mut action: libc::sigaction = mem::zeroed();
            action.sa_sigaction = wait_here as *const () as usize;
            action.sa_flags = libc::SA_SIGINFO | libc::SA_RESTART;
            libc::sigaction(libc::SIGPROF, &action, ptr::null_mut());
        }
    }

    fn list() -> Vec<Self> {
        let entries = fs::read_dir(TASKS).into_iter().flatten();
        entries
            .filter_map(|entry| entry.ok()?.file_name().to_str()?.parse().ok().map(Self))
            .collect()
    }

    fn id(&self) -> u32 {
        self.0
    }

    fn name(&self) -> KernelName {
        let line = fs::read(format!("{TASKS}/{}/comm", self.0)).unwrap_or_default();
        std::array::from_fn(|index| line.trim_ascii_end().get(index).copied().unwrap_or(0))
    }

    fn cpu_time(&self) -> Option<u64> {
        Some(clock::read(clock::cpu_clock(self.0))).filter(|&time| time > 0)
    }

    fn while_stopped<R>(&self, copy: impl FnOnce(&Stopped) -> R) -> Option<R> {
        let began = Instant::now();
        WANTED.store(self.0, SeqCst);
        // SAFETY: the signal has the handler above.
        unsafe { libc::syscall(libc::SYS_tgkill, process::id(), self.0, libc::SIGPROF) };
        loop {
            // SAFETY: the thread keeps the value until the pointer is cleared.
            if let Some(stopped) = unsafe { STOPPED.load(SeqCst).as_ref() } {
                let result = copy(stopped);
                STOPPED.store(ptr::null_mut(), SeqCst);
                return Some(result);
            }
            let is_hopeless = began.elapsed() > PATIENCE || !thread::is_alive(self.0);
            if is_hopeless && WANTED.swap(0, SeqCst) != 0 {
                return None;
            }
            pause();
        }
    }
}
