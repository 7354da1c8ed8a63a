//! Follows one process's perf map and jitdump as the recording's time passes.

use std::cmp::Reverse;
use std::fs::File;
use std::io;
use std::path::{Path, PathBuf};
use std::sync::Arc;
use std::time::{Duration, Instant};

use bytes::Bytes;

use super::JitSymbols;
use super::dump::{self, Change};
use crate::files::ReferencedFiles;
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
}

struct Dump {
    path: PathBuf,
    bytes_read: u64,
    times_are_comparable: bool,
    /// The changes that no sample has reached yet, the latest first.
    pending: Vec<(u64, Change)>,
}

impl JitFiles {
    pub(crate) fn symbols(&self) -> &JitSymbols {
        &self.symbols
    }

    /// A child has its parent's code, but writes files of its own.
    pub(crate) fn fork(&self) -> Self {
        Self { symbols: self.symbols.clone(), ..Self::default() }
    }

    /// A runtime announces its jitdump by mapping it.
    pub(crate) fn announce_dump(&mut self, path: &Path) {
        if self.dump.as_ref().is_none_or(|dump| dump.path != path) {
            let path = path.to_owned();
            self.dump =
                Some(Dump { path, bytes_read: 0, times_are_comparable: true, pending: Vec::new() });
            self.last_poll = None;
        }
    }

    /// Reads whatever is new in the files.
    pub(crate) fn poll(&mut self, pid: i32, files: &ReferencedFiles) {
        if self.last_poll.is_some_and(|last| !files.is_live || last.elapsed() < POLL_INTERVAL) {
            return;
        }
        self.last_poll = Some(Instant::now());
        if !self.map_is_unreadable
            && let Some(path) = files.find_jit_file(Path::new(&format!("/tmp/perf-{pid}.map")))
            && let Err(error) = self.read_map(&path, files)
        {
            warn(files, &path, format!("{error}; JIT code has no names"));
            self.map_is_unreadable = true;
        }
        if let Some(dump) = &mut self.dump
            && let Err(error) = dump.read_more(files)
        {
            warn(files, &dump.path, format!("{error}; JIT code has no names"));
            self.dump = None;
        }
    }

    /// Applies the jitdump up to `time`, and passes the code that appears to `appeared`.
    pub(crate) fn advance_to(&mut self, time: u64, mut appeared: impl FnMut(u64, Bytes)) {
        let Some(dump) = &mut self.dump else { return };
        while let Some((_, change)) = dump.pending.pop_if(|(made, _)| *made <= time) {
            if let Some((start, code)) = Arc::make_mut(&mut self.symbols).apply(change) {
                appeared(start, code);
            }
        }
    }

    fn read_map(&mut self, path: &Path, files: &ReferencedFiles) -> io::Result<()> {
        let text = read_from(path, self.map_bytes_read)?;
        if text.is_empty() {
            return Ok(());
        }
        // The last line may be torn, so it is read again when there is more.
        self.map_bytes_read +=
            text.iter().rposition(|&byte| byte == b'\n').map_or(0, |end| end as u64 + 1);
        let mut problems = Arc::make_mut(&mut self.symbols).add_perf_map(&text);
        if files.is_live {
            return Ok(());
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
        Ok(())
    }
}

impl Dump {
    fn read_more(&mut self, files: &ReferencedFiles) -> Result<(), Error> {
        let path =
            files.find_jit_file(&self.path).ok_or(io::Error::from(io::ErrorKind::NotFound))?;
        if self.bytes_read == 0 {
            let header = match dump::Header::parse(&read_from(&path, 0)?) {
                // The runtime has yet to flush it.
                Err(_) if files.is_live => return Ok(()),
                header => header?,
            };
            self.bytes_read = header.len;
            self.times_are_comparable = files.clock_is_monotonic && !header.counts_ticks;
            if !self.times_are_comparable {
                let problem = "its clock is not the recording's, so a reused address gets its last \
                               name; record with `perf record -k mono`";
                warn(files, &path, problem.into());
            }
        }
        let records = read_from(&path, self.bytes_read)?;
        let timed = self.times_are_comparable;
        self.pending.reverse();
        let valid_len = dump::read_records(&records, |time, change| {
            self.pending.push((if timed { time } else { 0 }, change));
        });
        // The sort is stable, so reversing first keeps changes of one time in the file's order.
        self.pending.reverse();
        self.pending.sort_by_key(|(time, _)| Reverse(*time));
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

fn read_from(path: &Path, offset: u64) -> io::Result<Bytes> {
    Storage::from_file(File::open(path)?)?.read(offset, u64::MAX)
}

fn warn(files: &ReferencedFiles, path: &Path, problem: String) {
    files.warn(Warning::JitFile { path: path.to_owned(), problem });
}
