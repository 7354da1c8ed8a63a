//! Follows one process's perf map and jitdump as the recording's time passes.

use std::cmp::Reverse;
use std::fs::File;
use std::io;
use std::path::{Path, PathBuf};
use std::sync::Arc;
use std::time::{Duration, Instant};

use bytes::Bytes;

use super::dump::{self, Record};
use super::{JitSymbol, JitSymbols};
use crate::files::{Container, ReferencedFiles};
use crate::format::input::Storage;
use crate::{Error, Warning};

/// How often to look for more of the files while their process may still be running.
const POLL_INTERVAL: Duration = Duration::from_millis(10);

pub(crate) fn is_jitdump(path: &Path) -> bool {
    let name = path.file_name().and_then(|name| name.to_str()).unwrap_or_default();
    name.starts_with("jit-") && name.trim_end_matches(" (deleted)").ends_with(".dump")
}

#[derive(Default)]
pub(crate) struct JitFiles {
    /// Shared with a forked child until either changes it.
    symbols: Arc<JitSymbols>,
    last_poll: Option<Instant>,
    map_bytes_read: u64,
    map_is_unreadable: bool,
    dump: Option<Dump>,
    /// The changes that no sample has reached yet, the latest first.
    pending: Vec<Record>,
    container: Option<Container>,
}

struct Dump {
    path: PathBuf,
    bytes_read: u64,
    times_are_comparable: bool,
    /// `None` until the header has been read.
    reader: Option<dump::Reader>,
}

impl JitFiles {
    pub(crate) fn symbols(&self) -> &JitSymbols {
        &self.symbols
    }

    /// A child has its parent's code. It writes files of its own, or adds to its parent's jitdump.
    pub(crate) fn fork(&mut self, child: i32) -> Self {
        let pending = self.pending.extract_if(.., |record| record.pid == child).collect();
        Self { symbols: self.symbols.clone(), pending, ..Self::default() }
    }

    /// A runtime announces its jitdump by mapping it.
    pub(crate) fn announce_dump(&mut self, path: &Path) {
        if self.dump.as_ref().is_none_or(|dump| dump.path != path) {
            let path = path.to_owned();
            self.dump =
                Some(Dump { path, bytes_read: 0, times_are_comparable: true, reader: None });
            self.last_poll = None;
        }
    }

    /// Reads whatever is new in the files, and says whether the perf map has grown.
    pub(crate) fn poll(
        &mut self,
        pid: i32,
        find_container: impl FnOnce() -> Option<Container>,
        files: &ReferencedFiles,
    ) -> bool {
        match self.last_poll {
            Some(last) if !files.is_live || last.elapsed() < POLL_INTERVAL => return false,
            Some(_) => {}
            None => self.container = find_container(),
        }
        self.last_poll = Some(Instant::now());
        let mut has_grown = false;
        if !self.map_is_unreadable
            && let Some(path) = files.find_perf_map(pid, self.container.as_ref())
            && let Err(error) = self.read_map(&path, files).map(|grew| has_grown = grew)
        {
            warn(files, &path, format!("{error}; JIT code has no names"));
            self.map_is_unreadable = true;
        }
        if let Some(dump) = &mut self.dump
            && let Err(error) = dump.read_more(&mut self.pending, self.container.as_ref(), files)
        {
            warn(files, &dump.path, format!("{error}; JIT code has no names"));
            self.dump = None;
        }
        has_grown
    }

    /// Applies the jitdump up to `time`, and passes the code that appears to `appeared`.
    pub(crate) fn advance_to(&mut self, time: u64, mut appeared: impl FnMut(&JitSymbol)) {
        while let Some(record) = self.pending.pop_if(|record| record.time <= time) {
            if let Some(symbol) = Arc::make_mut(&mut self.symbols).apply(record.change) {
                appeared(&symbol);
            }
        }
    }

    /// Says whether there was more to read.
    fn read_map(&mut self, path: &Path, files: &ReferencedFiles) -> io::Result<bool> {
        let text = read_from(path, self.map_bytes_read)?;
        if text.is_empty() {
            return Ok(false);
        }
        // The last line may be torn, so it is read again when there is more.
        self.map_bytes_read +=
            text.iter().rposition(|&byte| byte == b'\n').map_or(0, |end| end as u64 + 1);
        let mut problems = Arc::make_mut(&mut self.symbols).add_perf_map(&text);
        if files.is_live {
            return Ok(true);
        }
        let last_line = text.iter().filter(|&&byte| byte == b'\n').count() + 1;
        problems.malformed_lines.retain(|&line| line != last_line || line == 1);
        if let Some(line) = problems.malformed_lines.first() {
            warn(
                files,
                path,
                format!("line {line} is not `START SIZE NAME`; such lines are skipped"),
            );
        }
        if problems.reused_addresses > 0 && self.dump.is_none() {
            let problem = format!(
                "{} lines reuse an address, and a map has no times, so the last name is shown; \
                 a jitdump gives the name at the time of each sample",
                problems.reused_addresses
            );
            warn(files, path, problem);
        }
        Ok(true)
    }
}

impl Dump {
    fn read_more(
        &mut self,
        pending: &mut Vec<Record>,
        container: Option<&Container>,
        files: &ReferencedFiles,
    ) -> Result<(), Error> {
        let path = files.find_jit_file(&self.path, container);
        let path = path.ok_or(io::Error::from(io::ErrorKind::NotFound))?;
        let reader = match &mut self.reader {
            Some(reader) => reader,
            unread => {
                let header = match dump::Header::parse(&read_from(&path, 0)?) {
                    // The runtime has yet to flush it.
                    Err(_) if files.is_live => return Ok(()),
                    header => header?,
                };
                self.bytes_read = header.len;
                self.times_are_comparable = files.clock_is_monotonic && !header.counts_ticks;
                if !self.times_are_comparable {
                    warn_of_clock(files, &path, &header);
                }
                unread.insert(dump::Reader::new(&header))
            }
        };
        let records = read_from(&path, self.bytes_read)?;
        let timed = self.times_are_comparable;
        pending.reverse();
        let valid_len = reader.read(&records, |record| {
            pending.push(Record { time: if timed { record.time } else { 0 }, ..record });
        });
        // The sort is stable, so reversing first keeps changes of one time in the file's order.
        pending.reverse();
        pending.sort_by_key(|record| Reverse(record.time));
        self.bytes_read += valid_len as u64;
        if valid_len < records.len() && !files.is_live {
            let problem = format!(
                "cut short or corrupt at byte {}; later code has no names",
                self.bytes_read
            );
            warn(files, &path, problem);
        }
        Ok(())
    }
}

fn warn_of_clock(files: &ReferencedFiles, path: &Path, header: &dump::Header) {
    let remedy = if header.counts_ticks {
        "have the runtime use the monotonic clock, and not the processor's ticks"
    } else {
        "record with `perf record -k mono`"
    };
    let problem = "its clock is not the recording's, so a reused address gets its last name";
    warn(files, path, format!("{problem}; {remedy}"));
}

fn read_from(path: &Path, offset: u64) -> io::Result<Bytes> {
    Storage::from_file(File::open(path)?)?.read(offset, u64::MAX)
}

fn warn(files: &ReferencedFiles, path: &Path, problem: String) {
    files.warn(Warning::JitFile { path: path.to_owned(), problem });
}
