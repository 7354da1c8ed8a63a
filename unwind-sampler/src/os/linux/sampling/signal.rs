//! Takes over a signal, and gives it back.

use std::ffi::{c_int, c_void};
use std::sync::atomic::Ordering::SeqCst;
use std::sync::atomic::{AtomicI32, AtomicU32, AtomicUsize};
use std::{mem, process, ptr};

use super::host_handler::{self, Handler};
use crate::error::Error;

/// The process whose sampler is running, or 0. The child of a `fork` inherits its parent's id here.
static OWNER: AtomicU32 = AtomicU32::new(0);
/// The running sampler's signal, or 0.
static IN_USE: AtomicI32 = AtomicI32::new(0);
static OUR_HANDLER: AtomicUsize = AtomicUsize::new(0);

pub(super) fn in_use() -> Option<c_int> {
    Some(IN_USE.load(SeqCst)).filter(|&signal| signal != 0)
}

fn our_handler() -> libc::sighandler_t {
    OUR_HANDLER.load(SeqCst)
}

fn action_of(signal: c_int) -> Option<libc::sigaction> {
    // SAFETY: zeroes are a valid action, and the call only fills it in.
    unsafe {
        let mut action = mem::zeroed();
        (libc::sigaction(signal, ptr::null(), &mut action) == 0).then_some(action)
    }
}

/// Makes the caller this process's one sampler, until it calls [`give_back`].
pub(super) fn take_over(signal: c_int, handler: Handler) -> Result<(), Error> {
    let process = process::id();
    if OWNER.swap(process, SeqCst) == process {
        return Err(Error::AlreadyRunning);
    }
    // A fork handler of the host's may start a sampler before ours has stopped the parent's.
    restore_host_action();
    OUR_HANDLER.store(handler as usize, SeqCst);
    install(signal).inspect_err(|_| give_back())
}

fn install(signal: c_int) -> Result<(), Error> {
    let old = action_of(signal).ok_or(Error::Signal(signal))?;
    if old.sa_sigaction != our_handler() {
        host_handler::remember(signal, old);
    }
    stay_loaded();
    let sa_flags = libc::SA_SIGINFO | libc::SA_RESTART | libc::SA_ONSTACK;
    let mut action = libc::sigaction { sa_sigaction: our_handler(), sa_flags, ..old };
    // The handler leaves the alternate stack, so the kernel would put another signal's frame on top
    // of ours there. So it blocks all signals, even those that `sigfillset` leaves out.
    // SAFETY: a set is an array of bits.
    unsafe { ptr::from_mut(&mut action.sa_mask).write_bytes(0xff, 1) };
    IN_USE.store(signal, SeqCst);
    // SAFETY: the handler is async-signal-safe, and has the signature that the flags say.
    if unsafe { libc::sigaction(signal, &action, ptr::null_mut()) } != 0 {
        return Err(Error::Signal(signal));
    }
    Ok(())
}

pub(super) fn give_back() {
    restore_host_action();
    OWNER.store(0, SeqCst);
}

/// In the child of a `fork`, which has neither the timers nor the sampler's thread.
pub(super) fn give_back_if_inherited() {
    if OWNER.load(SeqCst) != process::id() {
        give_back();
    }
}

/// Where the action was the default, our handler stays and does nothing: a late signal would kill
/// the process, and `SIG_IGN` would be inherited by the programs that it runs.
fn restore_host_action() {
    let Some(signal) = in_use() else { return };
    if action_of(signal).is_some_and(|now| now.sa_sigaction == our_handler()) {
        host_handler::put_back(signal);
    }
    IN_USE.store(0, SeqCst);
}

/// The handler outlives the sampler, so the library that holds it must outlive `dlclose`.
fn stay_loaded() {
    if cfg!(any(target_env = "musl", target_feature = "crt-static")) {
        return;
    }
    // SAFETY: `dladdr` fills `info` with a string that lives as long as this code. With
    // `RTLD_NOLOAD`, `dlopen` runs nothing.
    unsafe {
        let mut info: libc::Dl_info = mem::zeroed();
        if libc::dladdr(our_handler() as *const c_void, &mut info) != 0 && !info.dli_fname.is_null()
        {
            let flags = libc::RTLD_LAZY | libc::RTLD_NOLOAD | libc::RTLD_NODELETE;
            if libc::dlopen(info.dli_fname, flags).is_null() {
                libc::dlerror(); // It is the program itself. Leave no error for the host to find.
            }
        }
    }
}
