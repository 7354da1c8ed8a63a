//! Takes over a signal, passes on what is not ours, and gives the signal back.

use std::ffi::{c_int, c_void};
use std::sync::atomic::Ordering::{Acquire, Release, SeqCst};
use std::sync::atomic::{AtomicI32, AtomicPtr};
use std::{mem, ptr};

use super::handler;
use crate::Error;
use crate::sys::Signals;

/// The running sampler's signal, or 0.
static IN_USE: AtomicI32 = AtomicI32::new(0);
/// What the host had set, unless that was the default. Never freed: a handler may be reading it.
static HOST_ACTION: AtomicPtr<libc::sigaction> = AtomicPtr::new(ptr::null_mut());

pub(crate) fn in_use() -> Option<c_int> {
    Some(IN_USE.load(SeqCst)).filter(|&signal| signal != 0)
}

fn our_handler() -> libc::sighandler_t {
    handler::on_signal as *const () as libc::sighandler_t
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

/// Only the one running sampler calls this.
pub(super) fn take_over(signal: c_int) -> Result<(), Error> {
    let old = action_of(signal).ok_or(Error::Signal(signal))?;
    let is_hosts = old.sa_sigaction != libc::SIG_DFL && old.sa_sigaction != our_handler();
    HOST_ACTION.store(if is_hosts { Box::leak(Box::new(old)) } else { ptr::null_mut() }, Release);
    stay_loaded();
    let action = libc::sigaction {
        sa_sigaction: our_handler(),
        sa_flags: libc::SA_SIGINFO | libc::SA_RESTART | libc::SA_ONSTACK,
        // The handler leaves the alternate stack, so the kernel would put another signal's frame
        // on top of ours there.
        sa_mask: Signals::all_with_reserved().0,
        ..old
    };
    IN_USE.store(signal, SeqCst);
    // SAFETY: the handler is async-signal-safe, and has the signature that the flags say.
    if unsafe { libc::sigaction(signal, &action, ptr::null_mut()) } != 0 {
        IN_USE.store(0, SeqCst);
        return Err(Error::Signal(signal));
    }
    Ok(())
}

/// Where the action was the default, our handler stays and does nothing: a late signal would kill
/// the process, and `SIG_IGN` would be inherited by the programs that it runs.
pub(super) fn give_back() {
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

/// `uc_link`, the second word of a context. The kernel clears it and never reads it back.
fn link_of(context: *mut c_void) -> *mut usize {
    context.cast::<usize>().wrapping_add(1)
}

/// Whether the host's handler is passing back a signal that we passed to it. It would, if it was
/// installed over the handler that an earlier sampler left.
///
/// # Safety
///
/// `context` must be null or the kernel's.
pub(super) unsafe fn has_come_back(context: *mut c_void) -> bool {
    // SAFETY: the caller's promise.
    context.is_null() || unsafe { *link_of(context) } == our_handler()
}

/// Runs the host's handler, if it has one, with the signals blocked that it asked for.
///
/// # Safety
///
/// The arguments must be those that the kernel gave to the handler that calls this.
#[inline(never)]
pub(super) unsafe fn pass_to_host(signal: c_int, info: *mut libc::siginfo_t, context: *mut c_void) {
    type Plain = unsafe extern "C" fn(c_int);
    type WithInfo = unsafe extern "C" fn(c_int, *mut libc::siginfo_t, *mut c_void);

    let Some(action) = host_action().filter(|action| action.sa_sigaction != libc::SIG_IGN) else {
        return;
    };
    let mut mask = Signals(action.sa_mask).with(signal);
    // SAFETY: the context is the kernel's; the address is that of a handler of the stated kind.
    // The kernel puts the old mask back when the handler returns.
    unsafe {
        let before = context.byte_add(crate::arch::CONTEXT_MASK).cast::<u64>().read_unaligned();
        for blocked in (1..=64).filter(|number| before >> (number - 1) & 1 == 1) {
            mask = mask.with(blocked);
        }
        mask.apply(libc::SIG_SETMASK);
        let link = link_of(context).replace(our_handler());
        if action.sa_flags & libc::SA_SIGINFO == 0 {
            mem::transmute::<usize, Plain>(action.sa_sigaction)(signal);
        } else {
            mem::transmute::<usize, WithInfo>(action.sa_sigaction)(signal, info, context);
        }
        link_of(context).write(link);
    }
}
