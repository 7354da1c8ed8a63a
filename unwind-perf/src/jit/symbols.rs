//! All the generated code of a process, by address.

use std::ops::Range;
use std::sync::Arc;

use bytes::Bytes;
use unwind_process::RangeMap;

use super::dump::{self, Change};
use super::perf_map::{self, Line};
use super::symbol::JitSymbol;
use crate::Error;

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
pub(super) struct PerfMapProblems {
    pub(super) malformed_lines: Vec<usize>,
    pub(super) reused_addresses: usize,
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
        dump::Reader::new(&header).read(&records, |record| {
            if record.time <= time {
                symbols.apply(record.change);
            }
        });
        Ok(symbols)
    }

    /// The code that holds `address`.
    pub fn find(&self, address: u64) -> Option<&JitSymbol> {
        self.from_dump.get(address).or_else(|| self.from_map.get(address)).map(|(_, symbol)| symbol)
    }

    /// Whether any of the code came from a perf map.
    pub fn has_perf_map(&self) -> bool {
        self.from_map.iter().next().is_some()
    }

    /// Whether any of the code came from a jitdump.
    pub fn has_jitdump(&self) -> bool {
        self.from_dump.iter().next().is_some()
    }

    /// The code in `range` that no later code has overwritten in part, the jitdump's last.
    pub(crate) fn intact_in(&self, range: Range<u64>) -> impl Iterator<Item = &JitSymbol> {
        let pieces =
            self.from_map.overlapping(range.clone()).chain(self.from_dump.overlapping(range));
        pieces.filter_map(|(piece, symbol)| (piece == symbol.range).then_some(symbol))
    }

    pub(super) fn add_perf_map(&mut self, text: &[u8]) -> PerfMapProblems {
        let mut problems = PerfMapProblems::default();
        for (index, line) in perf_map::lines(text).enumerate() {
            match line {
                Line::Symbol(range, name) if !range.is_empty() => {
                    let name: Arc<str> = String::from_utf8_lossy(name).into();
                    // A longer form of the same name is no sign that the address was reused.
                    let renames = |(_, older): (_, &JitSymbol)| !name.starts_with(&*older.name);
                    problems.reused_addresses +=
                        usize::from(self.from_map.overlapping(range.clone()).any(renames));
                    self.from_map.insert(range.clone(), JitSymbol { range, name, dumped: None });
                }
                Line::Malformed if problems.malformed_lines.len() < 5 => {
                    problems.malformed_lines.push(index + 1)
                }
                _ => {}
            }
        }
        problems
    }

    /// Applies one record of a jitdump, and returns the code that appeared.
    pub(super) fn apply(&mut self, change: Change) -> Option<JitSymbol> {
        let symbol = match change {
            Change::Load(symbol) => symbol,
            Change::Move { from, to } => {
                let moved = self.from_dump.get(from)?.1;
                let range = to..to.checked_add(moved.range.end - moved.range.start)?;
                JitSymbol { range, ..moved.clone() }
            }
        };
        self.from_dump.insert(symbol.range(), symbol.clone());
        Some(symbol)
    }
}
