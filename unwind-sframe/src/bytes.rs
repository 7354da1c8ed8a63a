//! Reads numbers from the front of a slice.

#[derive(Clone, Copy)]
pub(crate) struct Bytes<'a>(pub(crate) &'a [u8]);

impl Bytes<'_> {
    pub(crate) fn take(&mut self, length: usize) -> Option<Self> {
        self.0.split_off(..length).map(Self)
    }

    pub(crate) fn array<const N: usize>(&mut self) -> Option<[u8; N]> {
        self.take(N)?.0.try_into().ok()
    }

    /// `size` is from 1 to 8.
    pub(crate) fn unsigned(&mut self, size: usize) -> Option<u64> {
        Some(self.take(size)?.0.iter().rfold(0, |number, &byte| number << 8 | u64::from(byte)))
    }

    pub(crate) fn signed(&mut self, size: usize) -> Option<i64> {
        let spare_bits = 64 - 8 * size;
        Some((self.unsigned(size)? << spare_bits) as i64 >> spare_bits)
    }

    /// Four bytes, as an offset or a count.
    pub(crate) fn size(&mut self) -> Option<usize> {
        self.unsigned(4)?.try_into().ok()
    }
}
