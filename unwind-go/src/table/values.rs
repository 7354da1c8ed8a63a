//! A value that changes along a function, stored as pairs of varints: its change, and the length
//! of the code for which it then holds.

/// A walk's work is bounded, so no more of one list is read. It serves for about 4 MiB of code.
const LONGEST_LIST: usize = 1 << 20;

/// Yields each value with the offset in the function at which it ceases to hold.
pub(super) struct Values<'a> {
    bytes: core::slice::Iter<'a, u8>,
    quantum: u8,
    value: i32,
    end: u32,
}

impl<'a> Values<'a> {
    pub(super) fn new(list: &'a [u8], quantum: u8) -> Self {
        let bytes = list.get(..LONGEST_LIST).unwrap_or(list).iter();
        Self { bytes, quantum, value: -1, end: 0 }
    }

    fn varint(&mut self) -> Option<u32> {
        let mut number = 0;
        for (shift, &byte) in (0..32).step_by(7).zip(&mut self.bytes) {
            number |= u32::from(byte & 0x7f) << shift;
            if byte < 0x80 {
                return Some(number);
            }
        }
        None
    }
}

impl Iterator for Values<'_> {
    type Item = (u32, i32);

    fn next(&mut self) -> Option<(u32, i32)> {
        // No change ends the list, except at its start, where the value may really be -1.
        let zigzag = self.varint().filter(|&change| change != 0 || self.end == 0)?;
        self.value = self.value.wrapping_add((zigzag >> 1) as i32 ^ -((zigzag & 1) as i32));
        self.end = self.end.checked_add(self.varint()?.checked_mul(self.quantum.into())?)?;
        Some((self.end, self.value))
    }
}
