//! `jit-PID.dump`: a header, then timed records of code that was made or moved.

use std::collections::HashMap;
use std::sync::Arc;

use bytes::Bytes;
use stack_merge::JitFunction;

use super::lines::LineTable;
use super::symbol::{Dumped, JitSymbol};
use crate::Error;
use crate::cursor::Cursor;

const MAGIC: u32 = 0x4a69_5444;
const MIN_HEADER_LEN: u32 = 40;
const FLAG_PROCESSOR_CLOCK: u64 = 1;
const RECORD_HEADER_LEN: u32 = 16;
const CODE_LOAD: u32 = 0;
const CODE_MOVE: u32 = 1;
const DEBUG_INFO: u32 = 2;
const UNWINDING_INFO: u32 = 4;
/// What V8 puts in the header's unused field.
const V8_MARK: u32 = 0xdead_beef;
/// V8 adds the size of an ELF header to the address of each line, to suit `perf inject`.
const V8_LINE_SHIFT: u64 = 0x40;

pub(super) struct Header {
    pub(super) len: u64,
    /// Times are the processor's ticks, and not those of a clock that perf can use.
    pub(super) counts_ticks: bool,
    is_v8: bool,
}

impl Header {
    pub(super) fn parse(bytes: &[u8]) -> Result<Self, Error> {
        let mut cursor = Cursor::new(bytes);
        let fields = (cursor.u32(), cursor.u32(), cursor.u32(), Cursor::at(bytes, 32).u64());
        match fields {
            (Some(MAGIC), _, Some(len @ MIN_HEADER_LEN..), Some(flags)) => Ok(Self {
                len: len.into(),
                counts_ticks: flags & FLAG_PROCESSOR_CLOCK != 0,
                is_v8: Cursor::at(bytes, 16).u32() == Some(V8_MARK),
            }),
            (Some(MAGIC) | None, ..) => Err(Error::JitDump("its header is cut short")),
            (Some(magic), ..) if magic.swap_bytes() == MAGIC => {
                Err(Error::JitDump("it is big-endian"))
            }
            _ => Err(Error::JitDump("it does not start with the jitdump magic")),
        }
    }
}

pub(super) struct Record {
    pub(super) time: u64,
    /// The process that wrote it. A forked child may go on writing to its parent's file.
    pub(super) pid: i32,
    pub(super) change: Change,
}

pub(super) enum Change {
    Load(JitSymbol),
    Move { from: u64, to: u64 },
}

/// Reads records, and joins those of lines and unwind tables to the load that follows them.
pub(super) struct Reader {
    line_shift: u64,
    /// By the address of their code.
    lines: HashMap<u64, Bytes>,
    eh_frame: Option<Bytes>,
}

impl Reader {
    pub(super) fn new(header: &Header) -> Self {
        let line_shift = if header.is_v8 { V8_LINE_SHIFT } else { 0 };
        Self { line_shift, lines: HashMap::new(), eh_frame: None }
    }

    /// Passes each change to `found`, and returns the length of the valid records. Reading ends at
    /// the first record that is damaged or not yet written in full.
    pub(super) fn read(&mut self, bytes: &Bytes, mut found: impl FnMut(Record)) -> usize {
        let mut rest = Cursor::new(bytes);
        loop {
            let valid_len = bytes.len() - rest.rest().len();
            if self.read_record(bytes, &mut rest, &mut found).is_none() {
                return valid_len;
            }
        }
    }

    fn read_record(
        &mut self,
        bytes: &Bytes,
        rest: &mut Cursor,
        found: &mut impl FnMut(Record),
    ) -> Option<()> {
        let (kind, len, time) = (rest.u32()?, rest.u32()?, rest.u64()?);
        let body = bytes.slice_ref(rest.take(len.checked_sub(RECORD_HEADER_LEN)?.into())?);
        // A load and a move start with a pid, a tid and an address that the next field repeats.
        let (pid, mut fields) = (Cursor::new(&body).i32(), Cursor::at(&body, 16));
        match kind {
            CODE_LOAD => {
                let symbol = self.load(&body.slice_ref(fields.rest()))?;
                if !symbol.range.is_empty() {
                    found(Record { time, pid: pid?, change: Change::Load(symbol) });
                }
            }
            CODE_MOVE => {
                let change = Change::Move { from: fields.u64()?, to: fields.u64()? };
                found(Record { time, pid: pid?, change });
            }
            DEBUG_INFO => {
                self.lines.extend(Cursor::new(&body).u64().map(|at| (at, body.slice(8..))))
            }
            UNWINDING_INFO => self.eh_frame = eh_frame(&body),
            _ => {}
        }
        Some(())
    }

    fn load(&mut self, body: &Bytes) -> Option<JitSymbol> {
        let mut fields = Cursor::new(body);
        let (start, size, _index) = (fields.u64()?, fields.u64()?, fields.u64()?);
        let name: Arc<str> = String::from_utf8_lossy(fields.c_string()?).into();
        let lines = self.lines.remove(&start).and_then(|lines| {
            let own_file = JitFunction::from_perf_name(&name).file();
            LineTable::parse(&lines, start.wrapping_add(self.line_shift), own_file)
        });
        let code = code(fields.rest(), size).map(|code| body.slice_ref(code));
        let dumped = Some(Arc::new(Dumped { code, lines, eh_frame: self.eh_frame.take() }));
        Some(JitSymbol { range: start..start.checked_add(size).unwrap_or(start), name, dumped })
    }
}

/// The code among the bytes that follow a load's name. Some runtimes leave it out.
///
/// The specification has it right after the name, and perf takes it from the record's end. So if a
/// record is padded, the code is at the end unless the zeroes are.
fn code(after_name: &[u8], size: u64) -> Option<&[u8]> {
    let size = usize::try_from(size).ok()?;
    let (front, last) = after_name.split_at(after_name.len().checked_sub(size)?);
    let (first, back) = after_name.split_at(size);
    let is_padding = |bytes: &[u8]| bytes.iter().all(|&byte| byte == 0);
    Some(if is_padding(back) && !is_padding(front) { first } else { last })
}

/// The `.eh_frame` in a record that also holds its index, which is not needed.
///
/// perf, V8 and CPython have the index last, although the specification has it first.
fn eh_frame(body: &Bytes) -> Option<Bytes> {
    let mut fields = Cursor::new(body);
    let (size, index_size, _mapped_size) = (fields.u64()?, fields.u64()?, fields.u64()?);
    let table = fields.take(size.checked_sub(index_size)?)?;
    (!table.is_empty()).then(|| body.slice_ref(table))
}
