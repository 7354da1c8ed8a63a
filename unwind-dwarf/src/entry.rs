//! The entries of a section: CIEs, and the FDEs that refer to them.
//!
//! These are decoded here and not by gimli, which refuses the `B` and `G` augmentations of
//! AArch64 and builds far more of each entry than a walk reads.

use core::ops::Range;

use crate::constants::pointer;
use crate::reader::{AddressSize, PC_RELATIVE_I32, Reader};

/// The two sections differ in how an FDE names its CIE, and little else.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub(crate) enum Kind {
    EhFrame,
    DebugFrame,
}

impl Kind {
    pub(crate) fn name(self) -> &'static str {
        match self {
            Self::EhFrame => ".eh_frame",
            Self::DebugFrame => ".debug_frame",
        }
    }
}

/// A whole `.eh_frame` or `.debug_frame`.
#[derive(Debug, Clone, Copy)]
pub(crate) struct Section<'a> {
    pub(crate) bytes: &'a [u8],
    pub(crate) address: u64,
    pub(crate) kind: Kind,
    pub(crate) size: AddressSize,
}

/// An entry of which only the first two fields have been read.
#[derive(Debug, Clone, Copy)]
pub(crate) struct Entry<'a> {
    pub(crate) offset: usize,
    /// The offset of its CIE, if it is an FDE.
    pub(crate) cie: Option<usize>,
    pub(crate) body: &'a [u8],
}

/// What a CIE says about its FDEs, apart from its instructions.
#[derive(Debug, Clone, Copy)]
pub(crate) struct Cie {
    pub(crate) code_alignment: u32,
    pub(crate) data_alignment: i32,
    pub(crate) return_column: u8,
    pub(crate) pointer_encoding: u8,
    pub(crate) has_augmentation_data: bool,
    pub(crate) is_signal_frame: bool,
}

impl Cie {
    pub(crate) const BLANK: Self = Self {
        code_alignment: 0,
        data_alignment: 0,
        return_column: 0,
        pointer_encoding: pointer::ABSPTR,
        has_augmentation_data: false,
        is_signal_frame: false,
    };
}

#[derive(Debug, Clone)]
pub(crate) struct Fde<'a> {
    pub(crate) code: Range<u64>,
    pub(crate) instructions: &'a [u8],
}

impl<'a> Section<'a> {
    /// Where `part`, which was cut from this section, starts.
    #[inline]
    pub(crate) fn offset_of(&self, part: &[u8]) -> usize {
        part.as_ptr().addr().wrapping_sub(self.bytes.as_ptr().addr())
    }

    #[inline]
    pub(crate) fn address_of(&self, part: &[u8]) -> u64 {
        self.address.wrapping_add(self.offset_of(part) as u64)
    }

    /// `None` at a terminator, too.
    #[inline]
    pub(crate) fn entry(&self, offset: usize) -> Option<Entry<'a>> {
        let mut reader = Reader(self.bytes.get(offset..)?);
        let short_length = reader.u32()?;
        let is_64 = short_length == u32::MAX;
        let length = if is_64 { reader.u64()? } else { short_length.into() };
        let mut body = Reader(reader.take(length)?);
        let cie = match self.kind {
            Kind::EhFrame => match (self.offset_of(body.0), body.u32()?) {
                (_, 0) => None,
                (here, distance) => Some(here.checked_sub(distance as usize)?),
            },
            Kind::DebugFrame if is_64 => match body.u64()? {
                u64::MAX => None,
                offset => Some(usize::try_from(offset).ok()?),
            },
            Kind::DebugFrame => {
                Some(body.u32()?).filter(|&id| id != u32::MAX).map(|id| id as usize)
            }
        };
        Some(Entry { offset, cie, body: body.0 })
    }

    /// The first entry from `offset` on. A zero word ends an `.eh_frame`, but in `.debug_frame` it
    /// is padding: old versions of NASM write one after each object file's entries.
    fn entry_from(&self, offset: usize) -> Option<Entry<'a>> {
        let (words, _) = self.bytes.get(offset..)?.as_chunks::<4>();
        let padding =
            words.iter().take_while(|&&word| self.kind == Kind::DebugFrame && word == [0; 4]);
        self.entry(offset + 4 * padding.count())
    }

    /// The code that the FDE at `offset` describes.
    pub(crate) fn code_of(&self, offset: usize) -> Option<Range<u64>> {
        let entry = self.entry(offset)?;
        let (cie, _) = self.cie(self.cie_body(entry.cie?)?)?;
        Some(self.fde(entry.body, &cie)?.code)
    }

    /// Every FDE that can be decoded, with its offset, up to the end or to a broken length.
    pub(crate) fn fdes(self) -> impl Iterator<Item = (usize, Fde<'a>)> {
        let entries = core::iter::successors(self.entry_from(0), move |entry| {
            self.entry_from(self.offset_of(entry.body) + entry.body.len())
        });
        let mut last_cie = None;
        entries.filter_map(move |entry| {
            let offset = entry.cie?;
            let cie = match last_cie {
                Some((last, cie)) if last == offset => cie,
                _ => last_cie.insert((offset, self.cie(self.cie_body(offset)?)?.0)).1,
            };
            let fde = self.fde(entry.body, &cie)?;
            // Linkers leave the records of discarded code behind, at address 0.
            (fde.code.start != 0 && !fde.code.is_empty()).then_some((entry.offset, fde))
        })
    }

    #[inline]
    pub(crate) fn cie_body(&self, offset: usize) -> Option<&'a [u8]> {
        self.entry(offset).filter(|entry| entry.cie.is_none()).map(|entry| entry.body)
    }

    /// Decodes a CIE, and gives its initial instructions.
    pub(crate) fn cie(&self, body: &'a [u8]) -> Option<(Cie, &'a [u8])> {
        const LONGEST_AUGMENTATION: usize = 16;

        let mut reader = Reader(body);
        let version = reader.u8().filter(|version| matches!(version, 1 | 3 | 4))?;
        let length = reader.0.iter().take(LONGEST_AUGMENTATION).position(|&byte| byte == 0)?;
        let augmentation = reader.take(length as u64)?;
        reader.u8()?;
        let mut cie = Cie::BLANK;
        if version == 4 {
            cie.pointer_encoding = match reader.array()? {
                [4, 0] => pointer::UDATA4,
                [8, 0] => pointer::UDATA8,
                _ => return None,
            };
        }
        cie.code_alignment = reader.uleb()?.try_into().ok()?;
        cie.data_alignment = reader.sleb()?.try_into().ok()?;
        cie.return_column =
            if version == 1 { reader.u8()? } else { reader.uleb()?.try_into().ok()? };

        let (letters, mut data) = match augmentation.strip_prefix(b"z") {
            Some(letters) => (letters, Reader(reader.block()?)),
            None => (augmentation, Reader(&[])),
        };
        cie.has_augmentation_data = letters.len() < augmentation.len();
        for letter in letters {
            match letter {
                b'R' => cie.pointer_encoding = data.u8()?,
                b'S' => cie.is_signal_frame = true,
                b'L' => _ = data.u8()?,
                b'P' => {
                    _ = data.u8().and_then(|encoding| data.encoded_value(encoding, self.size))?
                }
                b'B' | b'G' => {}
                _ => return None,
            }
        }
        Some((cie, reader.0))
    }

    #[inline(always)]
    pub(crate) fn fde(&self, body: &'a [u8], cie: &Cie) -> Option<Fde<'a>> {
        let mut reader = Reader(body);
        let here = self.address_of(body);
        let (start, length) = if cie.pointer_encoding == PC_RELATIVE_I32 {
            let distance = reader.u32()? as i32;
            (self.size.wrap(here.wrapping_add(distance as u64)), reader.u32()?.into())
        } else {
            let start = reader.pointer(cie.pointer_encoding, self.size, here)?;
            (start, reader.encoded_value(cie.pointer_encoding, self.size)?)
        };
        if cie.has_augmentation_data {
            reader.block()?;
        }
        Some(Fde { code: start..start.checked_add(length)?, instructions: reader.0 })
    }
}
