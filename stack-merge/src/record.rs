//! A label as bytes, the same on a label stack and in a copy of it.
//!
//! ```text
//! address: u64 | header: u64 | name | text | category
//! ```
//!
//! Numbers are little-endian, and each string is padded to a multiple of 8 bytes. A record holds no
//! pointer, so whatever a reader sees, it cannot follow a stale one.

use crate::label::{Kind, Label};

pub(crate) const UNIT: usize = 8;
pub(crate) const HEADER_OFFSET: usize = UNIT;
pub(crate) const STRINGS_OFFSET: usize = 2 * UNIT;

const MAX_TEXT: usize = 2047;
const MAX_CATEGORY: usize = 255;

/// From the lowest bit: the line (32), the kind (2), and the lengths of the name (11), the text
/// (11) and the category (8).
#[derive(Clone, Copy)]
pub(crate) struct Header(pub(crate) u64);

impl Header {
    /// The header, and the strings as they are stored.
    #[inline(always)]
    pub(crate) fn of<'a>(label: &Label<'a>) -> (Self, [&'a [u8]; 3]) {
        let name = shorten(label.name, MAX_TEXT);
        let text = shorten(label.text, MAX_TEXT);
        let category = shorten(label.category, MAX_CATEGORY);
        let lengths =
            (name.len() as u64) << 34 | (text.len() as u64) << 45 | (category.len() as u64) << 56;
        (Self(lengths).with_line(label.line).with_kind(label.kind), [name, text, category])
    }

    #[inline]
    pub(crate) fn with_line(self, line: u32) -> Self {
        Self(self.0 & !0xffff_ffff | u64::from(line))
    }

    #[inline]
    pub(crate) fn with_kind(self, kind: Kind) -> Self {
        Self(self.0 & !(3 << 32) | (kind as u64) << 32)
    }

    #[inline]
    pub(crate) fn kind(self) -> Kind {
        [Kind::Label, Kind::Marker, Kind::Interpreted, Kind::Replaced][(self.0 >> 32 & 3) as usize]
    }

    #[inline]
    fn lengths(self) -> [usize; 3] {
        let field = |shift: u32, max: usize| (self.0 >> shift) as usize & max;
        [field(34, MAX_TEXT), field(45, MAX_TEXT), field(56, MAX_CATEGORY)]
    }

    #[inline]
    pub(crate) fn record_size(self) -> usize {
        let [name, text, category] = self.lengths();
        STRINGS_OFFSET + padded(name) + padded(text) + padded(category)
    }
}

#[inline]
pub(crate) const fn padded(length: usize) -> usize {
    (length + (UNIT - 1)) & !(UNIT - 1)
}

#[inline(always)]
fn shorten(text: &str, limit: usize) -> &[u8] {
    if text.len() <= limit {
        return text.as_bytes();
    }
    (0..=limit).rev().find_map(|end| text.get(..end)).unwrap_or_default().as_bytes()
}

/// The first record of `bytes`, and what follows it. `None` if it is torn.
pub(crate) fn decode(bytes: &[u8]) -> Option<(Label<'_>, &[u8])> {
    let (address, rest) = bytes.split_first_chunk()?;
    let (header, mut rest) = rest.split_first_chunk()?;
    let (address, header) = (u64::from_le_bytes(*address), Header(u64::from_le_bytes(*header)));
    let mut string = |length| {
        if length == 0 {
            return Some("");
        }
        let (stored, after) = rest.split_at_checked(padded(length))?;
        rest = after;
        str::from_utf8(stored.get(..length)?).ok()
    };
    let [name, text, category] = header.lengths();
    let (name, text, category) = (string(name)?, string(text)?, string(category)?);
    Some((
        Label { kind: header.kind(), name, text, category, line: header.0 as u32, address },
        rest,
    ))
}
