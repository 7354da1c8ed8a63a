//! How the cache tells the rules of one unwinder from those of another.

/// The identity under which an unwinder's rules are cached.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub struct CacheKey(u64);

impl CacheKey {
    /// The key of no unwinder at all.
    pub(crate) const NONE: Self = Self(0);

    /// A key for the type `T`.
    #[inline]
    pub fn of<T: ?Sized>() -> Self {
        // Unlike `TypeId`, this works for types that borrow.
        Self::NONE.with_slice(core::any::type_name::<T>().as_bytes())
    }

    /// This key, told apart further by a number.
    #[inline]
    #[must_use]
    pub const fn with(self, value: u64) -> Self {
        Self((self.0.rotate_left(29) ^ value).wrapping_mul(0x9e37_79b9_7f4a_7c15))
    }

    /// This key, told apart further by where a table lies and how long it is.
    #[inline]
    #[must_use]
    pub fn with_slice(self, bytes: &[u8]) -> Self {
        self.with(bytes.as_ptr().addr() as u64).with(bytes.len() as u64)
    }

    /// This key, told apart further by that of an unwinder within.
    #[inline]
    #[must_use]
    pub const fn with_key(self, inner: Self) -> Self {
        self.with(inner.0)
    }
}
