//! Symbols, as far as unwinding needs them: their addresses, and not their names.

use std::fmt::Debug;
use std::ops::Range;
use std::panic::RefUnwindSafe;

/// A function, or a marker with an empty range at which 32-bit ARM code changes between A32
/// instructions, Thumb instructions and data.
#[derive(Debug, Clone)]
pub(crate) struct Symbol {
    pub(crate) range: Range<u64>,
    /// `None` for a marker of data.
    pub(crate) is_thumb: Option<bool>,
}

impl Symbol {
    /// Of the functions that hold an address, the one with the highest key is the answer.
    pub(crate) fn sort_key(&self) -> (u64, u64) {
        (self.range.start, self.range.end)
    }
}

/// A symbol table that is left as the file has it, and decoded only when asked.
pub(crate) trait SymbolTable: Debug + Send + Sync + RefUnwindSafe {
    /// How many entries a scan must look at, functions or not.
    fn entry_count(&self) -> usize;

    /// Every function and marker, in the file's order.
    fn decode_all(&self) -> Vec<Symbol>;

    /// Scans for the function that holds `address`. Walks call this, so it must not allocate, lock
    /// or panic.
    fn scan_for_function(&self, address: u64) -> Option<Symbol>;
}
