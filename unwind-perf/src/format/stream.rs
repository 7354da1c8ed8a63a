//! Splits an input into records, in file order.

use super::input::Input;
use super::record::{HEADER_LEN, Record, RecordHeader, kind};
#[cfg(feature = "zstd")]
use super::zstd::Decompressor;
use crate::cursor::Cursor;
use crate::{Error, Warning};

/// Ends at the first damage, since nothing marks where the next record would start.
pub(crate) struct RecordStream {
    input: Input,
    put_back: Option<Record>,
    record_start: u64,
    ended: bool,
    damage: Option<Warning>,
    #[cfg(feature = "zstd")]
    decompressor: Option<Decompressor>,
}

impl RecordStream {
    pub(crate) fn new(input: Input) -> Self {
        Self {
            record_start: input.position(),
            input,
            put_back: None,
            ended: false,
            damage: None,
            #[cfg(feature = "zstd")]
            decompressor: None,
        }
    }

    pub(crate) fn position(&self) -> u64 {
        self.input.position()
    }

    /// Why the stream ended early, if it did.
    pub(crate) fn take_damage(&mut self) -> Option<Warning> {
        self.damage.take()
    }

    pub(crate) fn put_back(&mut self, record: Record) {
        self.put_back = Some(record);
    }

    pub(crate) fn next(&mut self) -> Result<Option<Record>, Error> {
        if let Some(record) = self.put_back.take() {
            return Ok(Some(record));
        }
        while !self.ended {
            #[cfg(feature = "zstd")]
            match self.decompressor.as_mut().map(Decompressor::next) {
                Some(Ok(Some(record))) => return Ok(Some(record)),
                Some(Err(cause)) => return Ok(self.end_corrupt(cause)),
                _ => {}
            }
            let Some(record) = self.next_outer()? else { break };
            let mut body = Cursor::new(&record.body);
            // Two kinds are followed by a payload that their size leaves out.
            let payload = match record.kind {
                kind::TRACING_DATA => body.u32().map(u64::from),
                kind::AUXTRACE => body.u64(),
                kind::COMPRESSED | kind::COMPRESSED2 => {
                    self.decompress(record)?;
                    continue;
                }
                _ => return Ok(Some(record)),
            };
            if !self.input.skip(payload.unwrap_or(0))? {
                self.end(Some(Warning::CutShort));
            }
        }
        Ok(None)
    }

    fn next_outer(&mut self) -> Result<Option<Record>, Error> {
        self.record_start = self.input.position();
        let bytes = self.input.take(HEADER_LEN)?;
        let Some(header) = RecordHeader::parse(&bytes) else {
            let torn = !bytes.is_empty() || self.holds_part_of_a_record();
            return Ok(self.end(torn.then_some(Warning::CutShort)));
        };
        let len = match header.body_len() {
            Ok(len) => len,
            Err(cause) => return Ok(self.end_corrupt(cause)),
        };
        let body = self.input.take(len)?;
        if body.len() < len.into() {
            let torn = header.with_body(body);
            self.end(Some(Warning::CutShort));
            // The front of a torn compressed record may still hold whole samples.
            if torn.kind != kind::COMPRESSED {
                return Ok(None);
            }
            self.ended = false;
            return Ok(Some(torn));
        }
        Ok(Some(header.with_body(body)))
    }

    #[cfg(feature = "zstd")]
    fn decompress(&mut self, record: Record) -> Result<(), Error> {
        let mut body = Cursor::new(&record.body);
        let payload = match record.kind {
            kind::COMPRESSED2 => body.u64().and_then(|len| body.take(len)),
            _ => Some(body.rest()),
        };
        if let Some(payload) = payload {
            let decompressor = self.decompressor.get_or_insert_with(Decompressor::new);
            decompressor.feed(record.body.slice_ref(payload));
        } else {
            self.end_corrupt("compressed data is longer than its record");
        }
        Ok(())
    }

    #[cfg(not(feature = "zstd"))]
    fn decompress(&mut self, _: Record) -> Result<(), Error> {
        Err(Error::Compressed)
    }

    fn holds_part_of_a_record(&self) -> bool {
        #[cfg(feature = "zstd")]
        return self.decompressor.as_ref().is_some_and(Decompressor::holds_part_of_a_record);
        #[cfg(not(feature = "zstd"))]
        false
    }

    fn end_corrupt(&mut self, cause: &'static str) -> Option<Record> {
        self.end(Some(Warning::Corrupt { offset: self.record_start, cause }))
    }

    fn end(&mut self, damage: Option<Warning>) -> Option<Record> {
        self.ended = true;
        self.damage = self.damage.take().or(damage);
        None
    }
}
