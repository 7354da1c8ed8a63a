//! Symbols, in the terms that hold for every file format.

use std::borrow::Cow;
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

/// An address, and a name that the file has for it.
pub(crate) type NamedAddress<'a> = (u64, Cow<'a, [u8]>);

/// A symbol table that is left as the file has it, and decoded only when asked.
///
/// The defaults are for a table that does not know where functions end, and so is of no use to walks.
pub(crate) trait SymbolTable: Debug + Send + Sync + RefUnwindSafe {
    /// The symbols that may be functions, in the file's order.
    fn names(&self) -> Vec<NamedAddress<'_>>;

    /// Every function and marker, in the file's order.
    fn decode_all(&self) -> Vec<Symbol> {
        Vec::new()
    }

    /// Whether any of its names holds this text.
    fn mentions(&self, _text: &str) -> bool {
        false
    }

    /// How many entries a scan must look at, functions or not.
    fn entry_count(&self) -> usize {
        0
    }

    /// Scans for the function that holds `address`. Walks call this, so it must not allocate, lock
    /// or panic.
    fn scan_for_function(&self, _address: u64) -> Option<Symbol> {
        None
    }

    /// Scans for the start and the name of the function that holds `address`. It must not allocate,
    /// lock or panic either.
    fn scan_for_name(&self, _address: u64) -> Option<(u64, &[u8])> {
        None
    }
}
