//! One word that is kept for each thread, where a signal handler can reach it.
//!
//! It lives under a `pthread` key with no destructor. Unlike a thread-local of a loaded library, that
//! is read without allocating. The C library clears it when the thread ends, so a later thread with
//! the same id or descriptor inherits nothing, and none of our code runs at a thread's exit.

use std::ptr;
use std::sync::atomic::AtomicUsize;
use std::sync::atomic::Ordering::{AcqRel, Acquire};

use crate::os::memory::PAGE;

/// glibc keeps only this many keys in a thread's descriptor. It allocates for the others, and frees
/// that memory at the thread's exit while a handler could still be led to it.
const SAFE_KEYS: usize = if cfg!(target_env = "gnu") { 32 } else { NO_KEY };
const NO_KEY: usize = usize::MAX - 1;
const NOT_SET_UP: usize = usize::MAX;

static KEY: AtomicUsize = AtomicUsize::new(NOT_SET_UP);

#[inline]
fn key() -> Option<libc::pthread_key_t> {
    Some(KEY.load(Acquire)).filter(|&key| key < SAFE_KEYS).map(|key| key as libc::pthread_key_t)
}

#[derive(Clone, Copy)]
pub(crate) struct ThreadNotes {
    /// The lowest page that has been found to be part of the thread's stack, or 0.
    pub(super) stack_bottom: usize,
    /// How many walks must pass before the next attempt to lower that. It is under 2,048.
    pub(super) walks_until_learning: usize,
    pub(crate) is_registered: bool,
}

impl ThreadNotes {
    /// Makes the key at the first call. If the process has used up the safe ones, no notes are kept.
    pub(crate) fn set_up() {
        if KEY.load(Acquire) != NOT_SET_UP {
            return;
        }
        let mut new = 0;
        // SAFETY: `new` is valid for the write.
        let is_made = unsafe { libc::pthread_key_create(&mut new, None) } == 0;
        let value = if is_made { new as usize } else { NO_KEY };
        let _ = KEY.compare_exchange(NOT_SET_UP, value, AcqRel, Acquire);
        if is_made && key() != Some(new) {
            // SAFETY: the key has just been made, and nobody uses it.
            unsafe { libc::pthread_key_delete(new) };
        }
    }

    #[inline]
    pub(crate) fn are_kept() -> bool {
        key().is_some()
    }

    #[inline]
    pub(crate) fn current() -> Self {
        // SAFETY: the key exists. For a safe one, every C library only reads the thread's own memory.
        let word = key().map_or(0, |key| unsafe { libc::pthread_getspecific(key) }.addr());
        let (stack_bottom, rest) = (word & !(PAGE - 1), word % PAGE);
        Self { stack_bottom, walks_until_learning: rest >> 1, is_registered: rest & 1 == 1 }
    }

    pub(crate) fn set_registered(is_registered: bool) {
        Self { is_registered, ..Self::current() }.save();
    }

    pub(super) fn save(self) {
        let word =
            self.stack_bottom | self.walks_until_learning << 1 | usize::from(self.is_registered);
        if let Some(key) = key() {
            // SAFETY: the key exists, and has no destructor that could take the word for a pointer.
            unsafe { libc::pthread_setspecific(key, ptr::without_provenance(word)) };
        }
    }
}
