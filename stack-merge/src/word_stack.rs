//! A stack of bytes that may be read whenever its one writer stands still.
//!
//! Everything is atomic, so no interleaving is undefined behaviour. A reader runs in the writer's
//! signal handler or while the OS has suspended it, and in both cases sees its stores in program
//! order. So only the compiler needs fencing, in two places: a record is written before the level
//! rises, and the level has fallen before the record is overwritten.

use core::sync::atomic::Ordering::{Relaxed, SeqCst};
use core::sync::atomic::{AtomicUsize, compiler_fence};

use crate::record::UNIT;

const WORD: usize = size_of::<usize>();
/// A stack's level is the number of bytes in use, plus this for each push that did not fit. Holding
/// both in one number lets a single store undo any push, whether or not it fitted.
const LOST: usize = 1 << 17;

pub(crate) struct WordStack<const WORDS: usize> {
    level: AtomicUsize,
    words: [AtomicUsize; WORDS],
}

/// Undoes a push, and every later one, when it is dropped.
pub(crate) struct Pushed<'a> {
    level: &'a AtomicUsize,
    before: usize,
    /// Empty if the record did not fit.
    record: &'a [AtomicUsize],
}

pub(crate) const fn words(bytes: usize) -> usize {
    assert!(bytes < LOST);
    bytes / WORD
}

impl<const WORDS: usize> WordStack<WORDS> {
    pub(crate) const fn new() -> Self {
        Self { level: AtomicUsize::new(0), words: [const { AtomicUsize::new(0) }; WORDS] }
    }

    /// Pushes a record of `size` bytes. If it does not fit, it and all younger ones are only counted.
    #[inline(always)]
    pub(crate) fn push(&self, size: usize, write: impl FnOnce(&[AtomicUsize])) -> Pushed<'_> {
        let before = self.level.load(Relaxed);
        let record = self.words.get(before / WORD..before / WORD + size / WORD);
        let after = match record {
            Some(record) => {
                write(record);
                before + size
            }
            None => before.checked_add(LOST).unwrap_or(before),
        };
        compiler_fence(SeqCst);
        self.level.store(after, Relaxed);
        compiler_fence(SeqCst);
        Pushed { level: &self.level, before, record: record.unwrap_or_default() }
    }

    /// The words in use with their size in bytes, and the number of records that did not fit.
    pub(crate) fn read(&self) -> (&[AtomicUsize], usize, usize) {
        let level = self.level.load(Relaxed);
        compiler_fence(SeqCst);
        let used = self.words.get(..level % LOST / WORD).unwrap_or_default();
        (used, used.len() * WORD, level / LOST)
    }

    #[cfg(feature = "std")]
    pub(crate) fn clear(&self) {
        self.level.store(0, Relaxed);
    }

    pub(crate) fn is_empty(&self) -> bool {
        self.level.load(Relaxed) == 0
    }
}

impl Pushed<'_> {
    /// Changes the number at `offset`, unless the record is gone.
    #[inline]
    pub(crate) fn update(&self, offset: usize, change: impl FnOnce(u64) -> u64) {
        if self.level.load(Relaxed) > self.before {
            store(self.record, offset, change(load(self.record, offset)));
        }
    }
}

impl Drop for Pushed<'_> {
    #[inline]
    fn drop(&mut self) {
        compiler_fence(SeqCst);
        self.level.store(self.level.load(Relaxed).min(self.before), Relaxed);
        compiler_fence(SeqCst);
    }
}

#[inline(always)]
pub(crate) fn store(words: &[AtomicUsize], offset: usize, value: u64) {
    for part in 0..UNIT / WORD {
        if let Some(word) = words.get(offset / WORD + part) {
            word.store((value >> (part * WORD * 8)) as usize, Relaxed);
        }
    }
}

#[inline(always)]
pub(crate) fn load(words: &[AtomicUsize], offset: usize) -> u64 {
    (0..UNIT / WORD).fold(0, |value, part| {
        let word = words.get(offset / WORD + part).map_or(0, |word| word.load(Relaxed));
        value | (word as u64) << (part * WORD * 8)
    })
}

/// Stores whole words, and is always inlined, so that the bytes of a string literal become
/// immediate operands.
#[inline(always)]
pub(crate) fn store_bytes(words: &[AtomicUsize], offset: usize, bytes: &[u8]) {
    let (whole, rest) = bytes.as_chunks::<UNIT>();
    for (index, chunk) in whole.iter().enumerate() {
        store(words, offset + index * UNIT, u64::from_le_bytes(*chunk));
    }
    if !rest.is_empty() {
        let last = match bytes.last_chunk() {
            Some(last) => u64::from_le_bytes(*last) >> ((UNIT - rest.len()) * 8),
            None => rest.iter().rev().fold(0, |value, &byte| value << 8 | u64::from(byte)),
        };
        store(words, offset + whole.len() * UNIT, last);
    }
}
