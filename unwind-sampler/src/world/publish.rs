//! Replaces the [`World`] while handlers read it, and frees old ones once their readers have left.
//!
//! A reader announces the world that it is about to use in its slot of the [pool](crate::pool), a
//! hazard pointer. It may also take a reference count, which is never the last: a replaced world is
//! kept here until its count is one. So no handler ever frees memory.

use std::ptr;
use std::sync::atomic::{AtomicPtr, Ordering::SeqCst};
use std::sync::{Arc, Mutex, MutexGuard, PoisonError};

use crate::world::World;
use crate::{fork, pool};

/// `Arc::as_ptr` of the newest world; null before there is one.
pub(crate) static CURRENT: AtomicPtr<World> = AtomicPtr::new(ptr::null_mut());

pub(crate) static WRITER: Mutex<Writer> =
    Mutex::new(Writer { current: None, retired: Vec::new(), sweep_at: 0 });

pub(crate) struct Writer {
    pub(crate) current: Option<Arc<World>>,
    retired: Vec<Arc<World>>,
    /// Doubles with what a sweep had to keep, so that held worlds do not slow each change.
    sweep_at: usize,
}

/// No state behind this crate's locks is left half-changed by a panic.
pub(crate) fn lock<T>(mutex: &Mutex<T>) -> MutexGuard<'_, T> {
    mutex.lock().unwrap_or_else(PoisonError::into_inner)
}

/// Publishes the world as `change` leaves it.
pub(crate) fn update<R>(change: impl FnOnce(&mut World) -> R) -> R {
    fork::install_handlers();
    let mut writer = lock(&WRITER);
    let mut world = writer.current.as_deref().cloned().unwrap_or_default();
    let result = change(&mut world);
    let world = Arc::new(world);
    // Pairs with `Lease::claim`: either the reader sees this store, or the sweep sees its hazard.
    CURRENT.store(Arc::as_ptr(&world).cast_mut(), SeqCst);
    let old = writer.current.replace(world);
    writer.retired.extend(old);
    if writer.retired.len() >= writer.sweep_at {
        sweep_and_unlock(writer);
    }
    result
}

/// The newest world, outside a handler.
pub(crate) fn current() -> Option<Arc<World>> {
    lock(&WRITER).current.clone()
}

/// Whether a walk is still under way in a replaced world that `matches`.
pub(crate) fn is_old_world_leased(matches: impl Fn(&World) -> bool) -> bool {
    lock(&WRITER).retired.iter().any(|old| matches(old) && pool::is_leased(Arc::as_ptr(old)))
}

/// Frees what can be freed now.
pub(crate) fn sweep() {
    sweep_and_unlock(lock(&WRITER));
}

fn sweep_and_unlock(mut writer: MutexGuard<'_, Writer>) {
    // The hazard comes first: a reader takes its count before it withdraws the hazard.
    let is_unused =
        |old: &mut Arc<World>| !pool::is_leased(Arc::as_ptr(old)) && Arc::strong_count(old) == 1;
    let unused: Vec<_> = writer.retired.extract_if(.., is_unused).collect();
    writer.sweep_at = 2 * writer.retired.len();
    // A user's unwinder may be dropped with them, and may call back.
    drop(writer);
    drop(unused);
}
