//! `jit-PID.dump`: a header, then timed records of code that was made or moved.

use bytes::Bytes;

use crate::Error;
use crate::cursor::Cursor;

const MAGIC: u32 = 0x4a69_5444;
const MIN_HEADER_LEN: u32 = 40;
const FLAG_PROCESSOR_CLOCK: u64 = 1;
const RECORD_HEADER_LEN: u32 = 16;
const CODE_LOAD: u32 = 0;
const CODE_MOVE: u32 = 1;

pub(super) struct Header {
    pub(super) len: u64,
    /// Times are the processor's ticks, and not those of a clock that perf can use.
    pub(super) counts_ticks: bool,
}

impl Header {
    pub(super) fn parse(bytes: &[u8]) -> Result<Self, Error> {
        let mut cursor = Cursor::new(bytes);
        let fields = (cursor.u32(), cursor.u32(), cursor.u32(), Cursor::at(bytes, 32).u64());
        match fields {
            (Some(MAGIC), _, Some(len @ MIN_HEADER_LEN..), Some(flags)) => {
                Ok(Self { len: len.into(), counts_ticks: flags & FLAG_PROCESSOR_CLOCK != 0 })
            }
            (Some(MAGIC) | None, ..) => Err(Error::JitDump("its header is cut short")),
            (Some(magic), ..) if magic.swap_bytes() == MAGIC => {
                Err(Error::JitDump("it is big-endian"))
            }
            _ => Err(Error::JitDump("it does not start with the jitdump magic")),
        }
    }
}

#[derive(Clone, Debug)]
pub(super) enum Change {
    Load { start: u64, name: Bytes, code: Bytes },
    Move { from: u64, to: u64 },
}

/// Passes each change with its time to `found`, and returns the length of the valid records.
/// Reading ends at the first record that is damaged or not yet written in full.
pub(super) fn read_records(bytes: &Bytes, mut found: impl FnMut(u64, Change)) -> usize {
    let mut rest = Cursor::new(bytes);
    loop {
        let valid_len = bytes.len() - rest.rest().len();
        if read_record(bytes, &mut rest, &mut found).is_none() {
            return valid_len;
        }
    }
}

fn read_record(
    bytes: &Bytes,
    rest: &mut Cursor,
    found: &mut impl FnMut(u64, Change),
) -> Option<()> {
    let (kind, len, time) = (rest.u32()?, rest.u32()?, rest.u64()?);
    let body = rest.take(len.checked_sub(RECORD_HEADER_LEN)?.into())?;
    // Both kinds start with a pid, a tid and an address that the next field repeats.
    let mut body = Cursor::at(body, 16);
    match kind {
        CODE_LOAD => {
            let (start, size, _index) = (body.u64()?, body.u64()?, body.u64()?);
            let (name, code) =
                (bytes.slice_ref(body.c_string()?), bytes.slice_ref(body.take(size)?));
            found(time, Change::Load { start, name, code });
        }
        CODE_MOVE => found(time, Change::Move { from: body.u64()?, to: body.u64()? }),
        _ => {}
    }
    Some(())
}
