//! Loadable segments, and which of them a mapping shows.

use std::ops::Range;

use bytes::Bytes;

/// A step may look through all the segments of a PE or Mach-O file. Real ones have a few dozen.
pub(super) const MAX_SEGMENTS: usize = 256;

/// The largest page that a segment's ends may be rounded to.
const MAX_PAGE: u64 = 64 << 10;

/// A part of the file that is loaded into memory. The zeroes that a loader adds are not included.
#[derive(Debug, Clone)]
pub(crate) struct Segment {
    pub(crate) address: u64,
    pub(crate) offset: u64,
    pub(crate) bytes: Bytes,
    pub(crate) executable: bool,
}

impl Segment {
    pub(crate) fn size(&self) -> u64 {
        self.bytes.len() as u64
    }

    pub(crate) fn file_end(&self) -> u64 {
        self.offset + self.size()
    }

    /// The bytes from `address` to the segment's end.
    pub(crate) fn bytes_from(&self, address: u64) -> Option<&[u8]> {
        let start = usize::try_from(address.checked_sub(self.address)?).ok()?;
        self.bytes.get(start..).filter(|rest| !rest.is_empty())
    }
}

/// The executable segment that a mapping of the file's bytes `mapped` was made for.
///
/// Mappings are rounded to pages, so one may show parts of several segments, and each would give
/// another load bias. The segment that holds the mapping's first byte is often the wrong one, so
/// this prefers a segment whose ends match the mapping's, and then the largest overlap.
pub(crate) fn mapped_segment(segments: &[Segment], mapped: Range<u64>) -> Option<&Segment> {
    let overlap = |segment: &Segment| {
        let end = segment.file_end().min(mapped.end);
        end.saturating_sub(segment.offset.max(mapped.start))
    };
    let within_page = |low: u64, high: u64| high.checked_sub(low).is_some_and(|d| d < MAX_PAGE);
    let candidates = segments.iter().filter(|s| s.executable && overlap(s) > 0);
    candidates.max_by_key(|segment| {
        let starts_here = within_page(mapped.start, segment.offset);
        let ends_here = within_page(segment.file_end(), mapped.end);
        (starts_here && ends_here, starts_here, overlap(segment))
    })
}

#[cfg(test)]
mod tests {
    use super::*;

    fn segment(offset: u64, address: u64, size: usize, executable: bool) -> Segment {
        Segment { address, offset, bytes: vec![0; size].into(), executable }
    }

    fn chosen(segments: &[Segment], mapped: Range<u64>) -> Option<u64> {
        mapped_segment(segments, mapped).map(|segment| segment.address)
    }

    #[test]
    fn a_mapping_that_starts_in_the_previous_segment() {
        let segments = [
            segment(0, 0, 0x2_0c00, false),
            segment(0x2_0c00, 0x2_1c00, 0x3_0000, true),
            segment(0x5_0c00, 0x5_2c00, 0x2_0000, true),
        ];
        assert_eq!(chosen(&segments, 0x2_0000..0x5_1000), Some(0x2_1c00));
        assert_eq!(chosen(&segments, 0x5_0000..0x7_1000), Some(0x5_2c00));
        assert_eq!(chosen(&segments, 0x3_0000..0x3_1000), Some(0x2_1c00));
        assert_eq!(chosen(&segments, 0..0x1000), None);
    }

    #[test]
    fn a_first_mapping_that_spans_the_whole_image() {
        let segments = [segment(0, 0, 0x800, true), segment(0x2_0000, 0x3_0000, 0x4_0000, true)];
        assert_eq!(chosen(&segments, 0..0x8_0000), Some(0));
    }
}
