//! Takes over a signal, passes on what is not ours, and gives the signal back.

use std::ffi::{c_int, c_void};
use std::sync::atomic::Ordering::{Acquire, Release, SeqCst};
use std::sync::atomic::{AtomicI32, AtomicPtr, AtomicU32, AtomicUsize};
use std::{mem, process, ptr};

use crate::error::Error;
use crate::os::linux::context;
use crate::os::linux::signal_mask::SignalMask;

pub(super) type Handler = unsafe extern "C" fn(c_int, *mut libc::siginfo_t, *mut c_void);

/// The process whose sampler is running, or 0. The child of a `fork` inherits its parent's id here.
static OWNER: AtomicU32 = AtomicU32::new(0);
/// The running sampler's signal, or 0.
static IN_USE: AtomicI32 = AtomicI32::new(0);
static OUR_HANDLER: AtomicUsize = AtomicUsize::new(0);
/// What the host had set, unless that was the default. Never freed: a handler may be reading it.
static HOST_ACTION: AtomicPtr<libc::sigaction> = AtomicPtr::new(ptr::null_mut());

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

fn host_action() -> Option<&'static libc::sigaction> {
    // SAFETY: the pointer is null or a leaked box.
    unsafe { HOST_ACTION.load(Acquire).as_ref() }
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
    let is_hosts = old.sa_sigaction != libc::SIG_DFL && old.sa_sigaction != our_handler();
    HOST_ACTION.store(if is_hosts { Box::leak(Box::new(old)) } else { ptr::null_mut() }, Release);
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
    let is_still_ours = action_of(signal).is_some_and(|now| now.sa_sigaction == our_handler());
    if let Some(action) = host_action().filter(|_| is_still_ours) {
        // SAFETY: this is what the host had installed.
        unsafe { libc::sigaction(signal, action, ptr::null_mut()) };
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

/// Whether the host's handler is passing back a signal that we passed to it. It would, if it was
/// installed over the handler that an earlier sampler left.
///
/// # Safety
///
/// `context` must be null or the kernel's.
pub(super) unsafe fn has_come_back(context: *mut c_void) -> bool {
    // SAFETY: the caller's promise.
    context.is_null() || unsafe { *context::link(context) } == our_handler()
}

/// Runs the host's handler, if it has one, with the signals blocked that it asked for.
///
/// # Safety
///
/// The arguments must be those that the kernel gave to the handler that calls this.
#[inline(never)]
pub(super) unsafe fn pass_to_host(signal: c_int, info: *mut libc::siginfo_t, context: *mut c_void) {
    type Plain = unsafe extern "C" fn(c_int);

    let Some(action) = host_action().filter(|action| action.sa_sigaction != libc::SIG_IGN) else {
        return;
    };
    let mask = SignalMask::from_c_set(&action.sa_mask).with(SignalMask::only(signal));
    // SAFETY: the context is the kernel's; the address is that of a handler of the stated kind.
    // The kernel puts the old mask back when the handler returns.
    unsafe {
        mask.with(context::interrupted_mask(context)).install();
        let link = context::link(context).replace(our_handler());
        if action.sa_flags & libc::SA_SIGINFO == 0 {
            mem::transmute::<usize, Plain>(action.sa_sigaction)(signal);
        } else {
            mem::transmute::<usize, Handler>(action.sa_sigaction)(signal, info, context);
        }
        context::link(context).write(link);
    }
}
