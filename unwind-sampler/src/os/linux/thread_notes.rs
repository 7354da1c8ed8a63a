//! One word that is kept for each thread, where a signal handler can reach it.
//!
//! It lives under a `pthread` key with no destructor. Unlike a thread-local of a loaded library, that
//! is read without allocating. The C library clears it when the thread ends, so a later thread with
//! the same id or descriptor inherits nothing, and none of our code runs at a thread's exit.

use std::ptr;
use std::sync::atomic::AtomicUsize;
use std::sync::atomic::Ordering::{AcqRel, Acquire};

use super::memory::PAGE;

const NO_KEY: usize = usize::MAX;
/// glibc allocates when a thread first sets a key past this many.
const KEYS_IN_DESCRIPTOR: usize = if cfg!(target_env = "gnu") { 32 } else { NO_KEY };

static KEY: AtomicUsize = AtomicUsize::new(NO_KEY);

#[derive(Clone, Copy)]
pub(crate) struct ThreadNotes {
    /// The lowest page that has been found to be part of the thread's stack, or 0.
    pub(super) stack_bottom: usize,
    /// How many walks must pass before the next attempt to lower that. It is under 2,048.
    pub(super) walks_until_learning: usize,
    pub(crate) is_registered: bool,
}

impl ThreadNotes {
    /// Makes the key unless it is there. If the process has used up its keys, no notes are kept.
    pub(crate) fn set_up() {
        let mut key = 0;
        // SAFETY: `key` is valid for the write, and is deleted only if nobody else has seen it.
        unsafe {
            if KEY.load(Acquire) == NO_KEY
                && libc::pthread_key_create(&mut key, None) == 0
                && KEY.compare_exchange(NO_KEY, key as usize, AcqRel, Acquire).is_err()
            {
                libc::pthread_key_delete(key);
            }
        }
    }

    #[inline]
    pub(crate) fn current() -> Self {
        let word = match KEY.load(Acquire) {
            NO_KEY => 0,
            // SAFETY: the key exists. In every C library, this only reads the thread's descriptor.
            key => unsafe { libc::pthread_getspecific(key as libc::pthread_key_t) }.addr(),
        };
        let (stack_bottom, rest) = (word & !(PAGE - 1), word % PAGE);
        Self { stack_bottom, walks_until_learning: rest >> 1, is_registered: rest & 1 == 1 }
    }

    /// Whether [`save`](Self::save) works for this thread now, without allocating.
    pub(super) fn can_be_saved_in_handler(self) -> bool {
        KEY.load(Acquire) < KEYS_IN_DESCRIPTOR || self.is_registered
    }

    pub(crate) fn set_registered(is_registered: bool) {
        Self { is_registered, ..Self::current() }.save();
    }

    pub(super) fn save(self) {
        let word =
            self.stack_bottom | self.walks_until_learning << 1 | usize::from(self.is_registered);
        let key = KEY.load(Acquire);
        if key != NO_KEY {
            // SAFETY: the key exists, and has no destructor that could take the word for a pointer.
            unsafe {
                libc::pthread_setspecific(key as libc::pthread_key_t, ptr::without_provenance(word))
            };
        }
    }
}
