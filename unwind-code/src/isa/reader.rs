//! Bounded reads of code.

use core::ops::Range;

use unwind_core::{Abi, Code};

use super::effect::Instruction;
use super::set::Isa;

type Decoder = fn(&Reader<'_>, Isa, u64, &mut Instruction) -> bool;

/// The bytes of one stretch of code.
#[derive(Clone, Copy)]
pub(crate) struct Reader<'a> {
    start: u64,
    bytes: &'a [u8],
    abi: Abi,
    decoder: Decoder,
}

impl<'a> Reader<'a> {
    pub(super) fn with_decoder(code: &Code<'a>, decoder: Decoder) -> Self {
        let (start, bytes) = code.known_bytes();
        Self { start, bytes, abi: code.abi(), decoder }
    }

    /// As `decode`, for loops, where moving an instruction would cost as much as decoding it.
    #[inline]
    pub(crate) fn decode_into(&self, isa: Isa, address: u64, out: &mut Instruction) -> bool {
        (self.decoder)(self, isa, address, out)
    }

    pub(crate) fn abi(&self) -> Abi {
        self.abi
    }

    pub(crate) fn start(&self) -> u64 {
        self.start
    }

    pub(crate) fn range(&self) -> Range<u64> {
        self.start..self.start.saturating_add(self.bytes.len() as u64)
    }

    /// How far `address` is from the start. Rows cannot describe code that is over 4 GiB from it.
    #[inline]
    pub(crate) fn offset_of(&self, address: u64) -> Option<u32> {
        u32::try_from(address.wrapping_sub(self.start)).ok()
    }

    #[inline]
    pub(crate) fn bytes_from(&self, address: u64) -> &'a [u8] {
        let offset = usize::try_from(address.wrapping_sub(self.start));
        offset.ok().and_then(|offset| self.bytes.get(offset..)).unwrap_or(&[])
    }

    pub(crate) fn holds(&self, address: u64) -> bool {
        !self.bytes_from(address).is_empty()
    }

    #[inline]
    pub(crate) fn halfword(&self, address: u64) -> Option<u16> {
        self.bytes_from(address).first_chunk().copied().map(u16::from_le_bytes)
    }

    #[inline]
    pub(crate) fn word(&self, address: u64) -> Option<u32> {
        self.bytes_from(address).first_chunk().copied().map(u32::from_le_bytes)
    }
}
