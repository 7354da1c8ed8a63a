//! The memory that a core file holds.

use std::ops::Range;

use bytes::Bytes;
use object::elf;
use unwind_core::Memory;

use super::program_headers::Headers;
use crate::thread::word_at;

pub(super) struct Segment {
    pub(super) range: Range<u64>,
    pub(super) is_executable: bool,
    is_writable: bool,
    /// Those at its start. Most of a mapped file is left out of a core.
    pub(super) bytes: Bytes,
}

/// In the order of their addresses.
pub(super) struct Segments(pub(super) Vec<Segment>);

impl Segments {
    pub(super) fn new(file: &Bytes, headers: &Headers) -> Self {
        let segments = headers.of_kind(elf::PT_LOAD).map(|header| {
            let mut bytes = file.slice(header.place_in(file.len()));
            let range = header.address..header.address.saturating_add(header.size);
            bytes.truncate(usize::try_from(range.end - range.start).unwrap_or(usize::MAX));
            let has = |flag| header.flags.contains(flag);
            Segment { range, is_executable: has(elf::PF_X), is_writable: has(elf::PF_W), bytes }
        });
        let mut segments: Vec<_> = segments.collect();
        segments.sort_by_key(|segment| segment.range.start);
        Self(segments)
    }

    fn index_at(&self, address: u64) -> Option<usize> {
        let index = self.0.partition_point(|it| it.range.start <= address).checked_sub(1)?;
        self.0[index].range.contains(&address).then_some(index)
    }

    pub(super) fn at(&self, address: u64) -> Option<&Segment> {
        Some(&self.0[self.index_at(address)?])
    }

    /// The bytes from `address` to the end of its segment.
    pub(super) fn bytes_from(&self, address: u64) -> &[u8] {
        let rest = |it| usize::try_from(address - it).ok();
        self.at(address).and_then(|it| it.bytes.get(rest(it.range.start)?..)).unwrap_or_default()
    }

    pub(super) fn word(&self, address: u64, size: usize) -> Option<u64> {
        word_at(self.bytes_from(address), 0, size)
    }

    /// The text at `address`, if it is no longer than a path can be.
    pub(super) fn path(&self, address: u64) -> Option<&[u8]> {
        let bytes = self.bytes_from(address);
        Some(&bytes[..bytes.iter().take(4096).position(|&byte| byte == 0)?])
    }
}

impl Memory for Segments {
    fn read_u32(&self, address: u64) -> Option<u32> {
        self.bytes_from(address).first_chunk().copied().map(u32::from_le_bytes)
    }

    fn read_u64(&self, address: u64) -> Option<u64> {
        self.bytes_from(address).first_chunk().copied().map(u64::from_le_bytes)
    }

    /// After an overflow, SP is in the guard below its stack, which therefore does not count.
    fn stack_at(&self, sp: u64) -> Option<Range<u64>> {
        /// Locking or protecting a part of a stack splits it into several segments.
        const MOST_PARTS: usize = 64;

        let (first, later) = self.0[self.index_at(sp)?..].split_first()?;
        let mut stack = first.range.clone();
        for next in later.iter().take(MOST_PARTS).take_while(|next| next.is_writable) {
            stack.end = if next.range.start == stack.end { next.range.end } else { stack.end };
        }
        first.is_writable.then_some(stack)
    }
}
