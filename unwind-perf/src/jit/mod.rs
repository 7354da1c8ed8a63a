//! Names and bytes of code that a runtime generated.

mod dump;
mod files;
mod perf_map;

use std::ops::Range;
use std::sync::Arc;

use bytes::Bytes;
use unwind_process::RangeMap;

pub(crate) use files::{JitFiles, is_jitdump};

use crate::Error;
use dump::Change;
use perf_map::Line;

/// One piece of generated code.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct JitSymbol {
    range: Range<u64>,
    name: Arc<str>,
    code: Option<Bytes>,
}

impl JitSymbol {
    /// Its addresses in the process.
    pub fn range(&self) -> Range<u64> {
        self.range.clone()
    }

    /// Its name as the runtime wrote it, with invalid UTF-8 replaced.
    pub fn name(&self) -> &str {
        &self.name
    }

    /// Its machine code, which a jitdump has and a perf map lacks.
    pub fn code(&self) -> Option<&[u8]> {
        self.code.as_deref()
    }
}

/// The generated code of one process at one time.
///
/// [`Samples`](crate::Samples) finds and reads these files by itself. This type reads them
/// without a recording.
///
/// ```
/// let symbols = unwind_perf::JitSymbols::from_perf_map(b"7f00 40 JS:*fib /a.js:1:9\n");
/// assert_eq!(symbols.find(0x7f10).unwrap().name(), "JS:*fib /a.js:1:9");
/// ```
#[derive(Clone, Debug, Default)]
pub struct JitSymbols {
    from_map: RangeMap<JitSymbol>,
    from_dump: RangeMap<JitSymbol>,
}

/// What was odd about a perf map's lines.
#[derive(Default)]
struct PerfMapProblems {
    malformed_lines: Vec<usize>,
    reused_addresses: usize,
}

impl JitSymbols {
    /// Reads a `perf-PID.map`. Malformed lines are skipped, and of two that overlap the later wins.
    pub fn from_perf_map(text: &[u8]) -> Self {
        let mut symbols = Self::default();
        symbols.add_perf_map(text);
        symbols
    }

    /// Reads a jitdump up to `time`, on the dump's own clock, or to its first damaged record.
    ///
    /// # Errors
    ///
    /// [`Error::JitDump`] if the header is not that of a little-endian jitdump.
    pub fn from_jitdump(bytes: &[u8], time: u64) -> Result<Self, Error> {
        let header = dump::Header::parse(bytes)?;
        let records = Bytes::copy_from_slice(bytes.get(header.len as usize..).unwrap_or_default());
        let mut symbols = Self::default();
        dump::read_records(&records, |made, change| {
            if made <= time {
                symbols.apply(change);
            }
        });
        Ok(symbols)
    }

    /// The code that holds `address`.
    pub fn find(&self, address: u64) -> Option<&JitSymbol> {
        self.from_dump.get(address).or_else(|| self.from_map.get(address)).map(|(_, symbol)| symbol)
    }

    fn add_perf_map(&mut self, text: &[u8]) -> PerfMapProblems {
        let mut problems = PerfMapProblems::default();
        for (index, line) in perf_map::lines(text).enumerate() {
            match line {
                Line::Symbol(range, name) if !range.is_empty() => {
                    let name: Arc<str> = String::from_utf8_lossy(name).into();
                    // A longer form of the same name is no sign that the address was reused.
                    let renames = |(_, older): (_, &JitSymbol)| !name.starts_with(&*older.name);
                    problems.reused_addresses +=
                        usize::from(self.from_map.overlapping(range.clone()).any(renames));
                    self.from_map.insert(range.clone(), JitSymbol { range, name, code: None });
                }
                Line::Malformed if problems.malformed_lines.len() < 5 => {
                    problems.malformed_lines.push(index + 1)
                }
                _ => {}
            }
        }
        problems
    }

    /// Applies one record of a jitdump, and returns the code that appeared, with its address.
    fn apply(&mut self, change: Change) -> Option<(u64, Bytes)> {
        let (start, name, code) = match change {
            Change::Load { start, name, code } => {
                (start, String::from_utf8_lossy(&name).into(), code)
            }
            Change::Move { from, to } => {
                let moved = self.from_dump.get(from)?.1.clone();
                (to, moved.name, moved.code?)
            }
        };
        let range = start..start.checked_add(code.len() as u64).filter(|&end| end > start)?;
        self.from_dump.insert(range.clone(), JitSymbol { range, name, code: Some(code.clone()) });
        Some((start, code))
    }
}
