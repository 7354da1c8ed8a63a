//! Carries this crate's state through a `fork`.

use std::cell::Cell;
use std::mem::ManuallyDrop;
use std::sync::MutexGuard;
use std::sync::atomic::{AtomicBool, Ordering};

use crate::modules::{TRACKER, Tracker};
use crate::publish::{WRITER, Writer, lock};
use crate::sampler;
use crate::sys::{Identity, Signals};

/// What the forking thread holds meanwhile, so that the child inherits no lock from a thread that
/// it lacks. The tracker's also covers the dynamic loader's lock, which is taken under it.
struct Held {
    thread: Identity,
    old_mask: Signals,
    writer: MutexGuard<'static, Writer>,
    _tracker: MutexGuard<'static, Tracker>,
}

thread_local! {
    // With no destructor, it is there even while the thread exits.
    static HELD: Cell<Option<ManuallyDrop<Held>>> = const { Cell::new(None) };
}

/// A child could inherit a `Once` half done, and wait for ever. So threads that race may each
/// install the handlers, and all but the first to run do nothing.
pub(crate) fn install_handlers() {
    static INSTALLED: AtomicBool = AtomicBool::new(false);
    if !INSTALLED.load(Ordering::Acquire) {
        // SAFETY: the handlers are functions of this module, and take nothing.
        unsafe { libc::pthread_atfork(Some(before), Some(in_parent), Some(in_child)) };
        INSTALLED.store(true, Ordering::Release);
    }
}

extern "C" fn before() {
    if let Some(held) = HELD.take() {
        return HELD.set(Some(held));
    }
    let (_tracker, writer) = (lock(&TRACKER), lock(&WRITER));
    // Each signal restarts a fork, so one that outlasts the interval would never end.
    let signal = sampler::signal_in_use();
    let old_mask = signal.map_or(Signals::none(), |signal| Signals::none().with(signal));
    let old_mask = old_mask.apply(libc::SIG_BLOCK);
    let held = Held { thread: Identity::current(), old_mask, writer, _tracker };
    HELD.set(Some(ManuallyDrop::new(held)));
}

extern "C" fn in_parent() {
    if let Some(held) = HELD.take().map(ManuallyDrop::into_inner) {
        held.old_mask.apply(libc::SIG_SETMASK);
    }
}

extern "C" fn in_child() {
    let Some(held) = HELD.take().map(ManuallyDrop::into_inner) else { return };
    let world = held.writer.current.as_ref();
    if let Some(registration) = world.and_then(|world| world.registration(held.thread)) {
        registration.set_tid(Identity::current().tid);
    }
    sampler::forget_in_child();
    held.old_mask.apply(libc::SIG_SETMASK);
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn handlers_that_were_installed_twice_lock_and_unlock_once() {
        before();
        before();
        assert!(WRITER.try_lock().is_err());
        in_parent();
        in_parent();
        assert!(HELD.take().is_none());
        drop((lock(&TRACKER), lock(&WRITER)));
    }
}
