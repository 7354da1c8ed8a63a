//! Tells a loaded library from another that has taken its place.

use std::hash::{DefaultHasher, Hasher};
use std::ops::Range;

use crate::os::memory;

/// Some bytes of a loaded library that differ from build to build.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Hash)]
pub(crate) struct Fingerprint {
    address: usize,
    length: usize,
    hash: u64,
}

fn hash(bytes: &[u8]) -> u64 {
    let mut hasher = DefaultHasher::new();
    hasher.write(bytes);
    hasher.finish()
}

impl Fingerprint {
    pub(crate) const MAX_BYTES: usize = 128;

    /// Takes the first of the `bytes` that lie at `address`.
    pub(crate) fn new(address: usize, bytes: &[u8]) -> Self {
        let bytes = bytes.get(..Self::MAX_BYTES).unwrap_or(bytes);
        Self { address, length: bytes.len(), hash: hash(bytes) }
    }

    pub(crate) fn addresses(&self) -> Range<usize> {
        self.address..self.address.saturating_add(self.length)
    }

    /// Whether `bytes` start with those that it was made of.
    pub(crate) fn matches(&self, bytes: &[u8]) -> bool {
        bytes.get(..self.length).is_some_and(|bytes| hash(bytes) == self.hash)
    }

    /// Whether the two were made of the same bytes, wherever those lay.
    pub(crate) fn is_like(&self, other: &Self) -> bool {
        self.hash == other.hash
    }

    /// Whether the library is still there. It costs a system call, which a handler may make.
    #[inline(never)]
    pub(crate) fn is_in_place(&self) -> bool {
        let mut buffer = [0; Self::MAX_BYTES];
        let buffer = buffer.get_mut(..self.length).unwrap_or_default();
        self.matches(memory::read_into(self.address, buffer))
    }
}
