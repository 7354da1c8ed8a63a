//! The records inside those that `perf record -z` compressed.

use bytes::{Buf, Bytes};
use zstd_safe::{DCtx, ErrorCode, InBuffer, OutBuffer};

use super::record::{HEADER_LEN, Record, RecordHeader};

/// What one compressed record, of at most 64 KiB, may expand to.
const MAX_EXPANSION: usize = 256 << 20;
const BUFFER_LEN: usize = 256 << 10;
/// zstd's code for a window above its default limit.
const WINDOW_TOO_LARGE: ErrorCode = -16_isize as ErrorCode;

/// One zstd stream runs through all compressed records, and inner records straddle them.
pub(super) struct Decompressor {
    context: DCtx<'static>,
    input: Bytes,
    expanded: usize,
    /// zstd takes a run of calls that have nothing to do for an error.
    is_drained: bool,
    output: Vec<u8>,
    consumed: usize,
}

impl Decompressor {
    pub(super) fn new() -> Self {
        Self {
            context: DCtx::create(),
            input: Bytes::new(),
            expanded: 0,
            is_drained: true,
            output: Vec::with_capacity(BUFFER_LEN),
            consumed: 0,
        }
    }

    pub(super) fn feed(&mut self, input: Bytes) {
        self.is_drained = input.is_empty();
        self.input = input;
        self.expanded = 0;
    }

    pub(super) fn holds_part_of_a_record(&self) -> bool {
        self.consumed < self.output.len()
    }

    /// `None` asks for the next compressed record.
    pub(super) fn next(&mut self) -> Result<Option<Record>, &'static str> {
        loop {
            let pending = &self.output[self.consumed..];
            if let Some(header) = RecordHeader::parse(pending) {
                let end = HEADER_LEN as usize + usize::from(header.body_len()?);
                if let Some(body) = pending.get(HEADER_LEN as usize..end) {
                    self.consumed += end;
                    return Ok(Some(header.with_body(Bytes::copy_from_slice(body))));
                }
            }
            if self.is_drained {
                return Ok(None);
            }
            self.decompress()?;
        }
    }

    fn decompress(&mut self) -> Result<(), &'static str> {
        self.output.drain(..self.consumed);
        self.consumed = 0;
        let before = self.output.len();
        let mut input = InBuffer::around(&self.input);
        let mut output = OutBuffer::around_pos(&mut self.output, before);
        self.context.decompress_stream(&mut output, &mut input).map_err(|code| match code {
            WINDOW_TOO_LARGE => "compressed data needs a window beyond the limit of 128 MiB",
            _ => "compressed data is corrupt",
        })?;
        let (read, written) = (input.pos(), output.pos() - before);
        self.input.advance(read);
        self.expanded += written;
        if self.expanded > MAX_EXPANSION {
            return Err("a compressed record expands beyond the limit of 256 MiB");
        }
        self.is_drained = read + written == 0;
        Ok(())
    }
}
