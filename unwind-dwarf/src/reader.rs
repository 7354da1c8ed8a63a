//! Little-endian and LEB128 numbers, and the encoded pointers of `.eh_frame`.

use crate::constants::pointer;

/// How wide an address is in the file that the tables come from.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
#[non_exhaustive]
pub enum AddressSize {
    /// A 32-bit file.
    Bits32,
    /// A 64-bit file.
    Bits64,
}

impl AddressSize {
    #[inline]
    pub(crate) fn wrap(self, value: u64) -> u64 {
        match self {
            Self::Bits32 => value & 0xffff_ffff,
            Self::Bits64 => value,
        }
    }
}

/// What nearly every table uses: a signed 32-bit distance from the field itself.
pub(crate) const PC_RELATIVE_I32: u8 = pointer::PCREL | pointer::SDATA4;

/// A cursor whose reads give `None` at the end of its bytes.
#[derive(Debug, Clone, Copy)]
pub(crate) struct Reader<'a>(pub(crate) &'a [u8]);

impl<'a> Reader<'a> {
    #[inline]
    pub(crate) fn array<const N: usize>(&mut self) -> Option<[u8; N]> {
        let (first, rest) = self.0.split_first_chunk()?;
        self.0 = rest;
        Some(*first)
    }

    #[inline]
    pub(crate) fn take(&mut self, length: u64) -> Option<&'a [u8]> {
        let (taken, rest) = self.0.split_at_checked(usize::try_from(length).ok()?)?;
        self.0 = rest;
        Some(taken)
    }

    #[inline]
    pub(crate) fn u8(&mut self) -> Option<u8> {
        self.array().map(u8::from_le_bytes)
    }

    #[inline]
    pub(crate) fn u16(&mut self) -> Option<u16> {
        self.array().map(u16::from_le_bytes)
    }

    #[inline]
    pub(crate) fn u32(&mut self) -> Option<u32> {
        self.array().map(u32::from_le_bytes)
    }

    #[inline]
    pub(crate) fn u64(&mut self) -> Option<u64> {
        self.array().map(u64::from_le_bytes)
    }

    #[inline(always)]
    pub(crate) fn uleb(&mut self) -> Option<u64> {
        let value;
        (value, self.0) = match self.0 {
            [low @ ..0x80, rest @ ..] => (u64::from(*low), rest),
            [low, high @ ..0x80, rest @ ..] => {
                (u64::from(low & 0x7f) | u64::from(*high) << 7, rest)
            }
            bytes => long_uleb(bytes)?,
        };
        Some(value)
    }

    #[inline(always)]
    pub(crate) fn sleb(&mut self) -> Option<i64> {
        let before = self.0.len();
        let value = self.uleb()? as i64;
        let unused_bits = 64usize.saturating_sub(7 * (before - self.0.len()));
        Some(value << unused_bits >> unused_bits)
    }

    /// Bytes that follow their length.
    #[inline(always)]
    pub(crate) fn block(&mut self) -> Option<&'a [u8]> {
        let length = self.uleb()?;
        self.take(length)
    }

    /// A number in the format that the low half of `encoding` names.
    pub(crate) fn encoded_value(&mut self, encoding: u8, size: AddressSize) -> Option<u64> {
        match (encoding & 0x0f, size) {
            (pointer::ABSPTR, AddressSize::Bits32) | (pointer::UDATA4, _) => {
                self.u32().map(u64::from)
            }
            (pointer::ABSPTR | pointer::UDATA8 | pointer::SDATA8, _) => self.u64(),
            (pointer::SDATA4, _) => self.u32().map(|value| value as i32 as u64),
            (pointer::UDATA2, _) => self.u16().map(u64::from),
            (pointer::SDATA2, _) => self.u16().map(|value| value as i16 as u64),
            (pointer::ULEB128, _) => self.uleb(),
            (pointer::SLEB128, _) => self.sleb().map(|value| value as u64),
            _ => None,
        }
    }

    /// An address that is absolute, or relative to `here`, the address of the field itself.
    pub(crate) fn pointer(&mut self, encoding: u8, size: AddressSize, here: u64) -> Option<u64> {
        let base = match encoding & 0xf0 {
            pointer::ABSPTR => 0,
            pointer::PCREL => here,
            _ => return None,
        };
        Some(size.wrap(base.wrapping_add(self.encoded_value(encoding, size)?)))
    }
}

#[cold]
fn long_uleb(bytes: &[u8]) -> Option<(u64, &[u8])> {
    let last = bytes.iter().take(10).position(|&byte| byte < 0x80)?;
    let (number, rest) = bytes.split_at_checked(last + 1)?;
    Some((number.iter().rev().fold(0, |value, byte| value << 7 | u64::from(byte & 0x7f)), rest))
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn leb128_numbers() {
        assert_eq!(Reader(&[0xe5, 0x8e, 0x26]).uleb(), Some(624_485));
        assert_eq!(Reader(&[0x78]).sleb(), Some(-8));
        assert_eq!(Reader(&[0xc0, 0xbb, 0x78]).sleb(), Some(-123_456));
        assert_eq!(Reader(&[0xc0, 0x00]).sleb(), Some(64));
        let minimum = [0x80, 0x80, 0x80, 0x80, 0x80, 0x80, 0x80, 0x80, 0x80, 0x7f];
        assert_eq!(Reader(&minimum).sleb(), Some(i64::MIN));
        assert_eq!(Reader(&[0x80; 11]).uleb(), None);
        assert_eq!(Reader(&[0x80]).uleb(), None);
    }
}
