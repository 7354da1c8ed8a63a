//! Where a recording's bytes come from.

use std::fs::File;
use std::io::{self, Read};
use std::ops::Range;
use std::sync::Arc;

use bytes::Bytes;

/// A file is mapped a window at a time, and a window goes with its last record. So stacks are
/// never copied, and resident memory does not grow with the file.
const WINDOW: u64 = 4 << 20;

/// Bytes that can be read in any order.
#[derive(Clone)]
pub(crate) enum Storage {
    File { file: Arc<File>, len: u64 },
    Memory(Bytes),
}

impl Storage {
    pub(crate) fn from_file(file: File) -> io::Result<Self> {
        let len = file.metadata()?.len();
        Ok(Self::File { file: Arc::new(file), len })
    }

    pub(crate) fn len(&self) -> u64 {
        match self {
            Self::File { len, .. } => *len,
            Self::Memory(bytes) => bytes.len() as u64,
        }
    }

    /// The part of the range that exists.
    pub(crate) fn read(&self, offset: u64, len: u64) -> io::Result<Bytes> {
        let len = len.min(self.len().saturating_sub(offset));
        let len = usize::try_from(len).map_err(io::Error::other)?;
        match self {
            _ if len == 0 => Ok(Bytes::new()),
            Self::Memory(bytes) => Ok(bytes.slice(offset as usize..offset as usize + len)),
            Self::File { file, .. } => map(file, offset, len),
        }
    }
}

#[allow(unsafe_code)]
fn map(file: &File, offset: u64, len: usize) -> io::Result<Bytes> {
    // SAFETY: the mapping is read-only and lies within the file. `Recording::open` documents that
    // the file must not shrink or change meanwhile; perf only appends, and renames an older file.
    let map = unsafe { memmap2::MmapOptions::new().offset(offset).len(len).map(file) }?;
    Ok(Bytes::from_owner(map))
}

/// Bytes that are read once, from front to back.
pub(crate) struct Input {
    source: Source,
    position: u64,
}

enum Source {
    Stored { storage: Storage, end: u64, window: Bytes, window_start: u64 },
    Pipe(Box<dyn Read + Send>),
}

impl Input {
    pub(crate) fn stored(storage: Storage, range: Range<u64>) -> Self {
        let end = range.end.min(storage.len());
        let source =
            Source::Stored { storage, end, window: Bytes::new(), window_start: range.start };
        Self { source, position: range.start }
    }

    pub(crate) fn pipe(reader: impl Read + Send + 'static, position: u64) -> Self {
        Self { source: Source::Pipe(Box::new(io::BufReader::new(reader))), position }
    }

    pub(crate) fn position(&self) -> u64 {
        self.position
    }

    /// The next `len` bytes, or fewer at the end.
    pub(crate) fn take(&mut self, len: u16) -> io::Result<Bytes> {
        let bytes = match &mut self.source {
            Source::Stored { storage, end, window, window_start } => {
                let len = end.saturating_sub(self.position).min(len.into());
                if len == 0 {
                    return Ok(Bytes::new());
                }
                if self.position + len > *window_start + window.len() as u64 {
                    *window = storage.read(self.position, WINDOW)?;
                    *window_start = self.position;
                }
                let start = (self.position - *window_start) as usize;
                window.slice(start..start + len as usize)
            }
            Source::Pipe(reader) => {
                let mut bytes = Vec::with_capacity(len.into());
                reader.take(len.into()).read_to_end(&mut bytes)?;
                bytes.into()
            }
        };
        self.position += bytes.len() as u64;
        Ok(bytes)
    }

    /// Says whether there were that many bytes to skip.
    pub(crate) fn skip(&mut self, len: u64) -> io::Result<bool> {
        let skipped = match &mut self.source {
            Source::Stored { end, .. } => len.min(end.saturating_sub(self.position)),
            Source::Pipe(reader) => io::copy(&mut reader.take(len), &mut io::sink())?,
        };
        self.position += skipped;
        Ok(skipped == len)
    }
}
