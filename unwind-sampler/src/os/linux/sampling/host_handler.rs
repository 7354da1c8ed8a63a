//! The actions that the host had set for a signal before the sampler took it over.
//!
//! There can be several for one signal. If the host installs a handler over ours, and that passes
//! signals on to ours, the action that we replaced must go on getting them. A later sampler then
//! replaces the new handler too, so the actions form a stack.

use std::ffi::{c_int, c_void};
use std::sync::atomic::AtomicPtr;
use std::sync::atomic::Ordering::{Acquire, Release};
use std::{iter, mem, ptr};

use crate::os::linux::context;
use crate::os::linux::signal_mask::SignalMask;

pub(super) type Handler = unsafe extern "C-unwind" fn(c_int, *mut libc::siginfo_t, *mut c_void);

/// It is never freed, since a handler may be reading it.
struct Replaced {
    action: libc::sigaction,
    earlier: Option<&'static Self>,
}

/// The top of each signal's stack: null, or a leaked box. Only the one sampler changes it.
static LATEST: [AtomicPtr<Replaced>; 65] = [const { AtomicPtr::new(ptr::null_mut()) }; 65];

fn latest(signal: c_int) -> Option<&'static Replaced> {
    // SAFETY: the pointer is null or a leaked box.
    unsafe { LATEST.get(signal as usize)?.load(Acquire).as_ref() }
}

fn set_latest(signal: c_int, replaced: Option<&'static Replaced>) {
    if let Some(top) = LATEST.get(signal as usize) {
        top.store(replaced.map_or(ptr::null(), ptr::from_ref).cast_mut(), Release);
    }
}

/// Notes an action that is about to be replaced.
pub(super) fn remember(signal: c_int, action: libc::sigaction) {
    let replaced = || &*Box::leak(Box::new(Replaced { action, earlier: latest(signal) }));
    set_latest(signal, (action.sa_sigaction != libc::SIG_DFL).then(replaced));
}

/// Installs the latest action again, unless that was the default.
pub(super) fn put_back(signal: c_int) {
    if let Some(Replaced { action, earlier }) = latest(signal) {
        // SAFETY: this is what the host had installed.
        unsafe { libc::sigaction(signal, action, ptr::null_mut()) };
        set_latest(signal, *earlier);
    }
}

/// The action that [`run`] is running for this very signal. Its address is kept in the context.
///
/// # Safety
///
/// `context` must be the kernel's.
unsafe fn running(signal: c_int, context: *mut c_void) -> Option<&'static Replaced> {
    // SAFETY: the caller's promise.
    let link = unsafe { *context::link(context) };
    iter::successors(latest(signal), |replaced| replaced.earlier)
        .find(|&replaced| ptr::from_ref(replaced).addr() == link)
}

/// Whether the host's handler is passing back a signal that we passed to it.
///
/// # Safety
///
/// `context` must be the kernel's.
pub(super) unsafe fn has_passed_back(signal: c_int, context: *mut c_void) -> bool {
    // SAFETY: the caller's promise.
    unsafe { running(signal, context) }.is_some()
}

/// Runs the host's next handler, if it has one, with the signals blocked that it asked for.
///
/// # Safety
///
/// The arguments must be those that the kernel gave to the handler that calls this.
#[inline(never)]
pub(super) unsafe fn run(signal: c_int, info: *mut libc::siginfo_t, context: *mut c_void) {
    type Plain = unsafe extern "C-unwind" fn(c_int);

    // SAFETY: the context is the kernel's.
    let next = unsafe { running(signal, context) }.map_or(latest(signal), |last| last.earlier);
    let Some(next) = next.filter(|next| next.action.sa_sigaction != libc::SIG_IGN) else { return };
    let libc::sigaction { sa_sigaction: handler, sa_mask, sa_flags, .. } = &next.action;
    let mask = SignalMask::from_c_set(sa_mask).with(SignalMask::only(signal));
    // SAFETY: the context is the kernel's; the address is that of a handler of the stated kind.
    // The kernel puts the old mask back when the handler returns.
    unsafe {
        mask.with(context::interrupted_mask(context)).install();
        let link = context::link(context).replace(ptr::from_ref(next).addr());
        if sa_flags & libc::SA_SIGINFO == 0 {
            mem::transmute::<usize, Plain>(*handler)(signal);
        } else {
            mem::transmute::<usize, Handler>(*handler)(signal, info, context);
        }
        context::link(context).write(link);
    }
}
