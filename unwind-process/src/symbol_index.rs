//! What symbols tell code analysis: where functions are, and which code is Thumb.

use std::ops::Range;
use std::sync::Arc;

use crate::image::{Symbol, SymbolTable};

/// A walk scans up to this many symbols, which takes a few microseconds.
const MAX_SCANNED: usize = 8192;

/// A module's symbols, in a form that a signal handler can search.
#[derive(Debug)]
pub(crate) enum SymbolIndex {
    Empty,
    /// There are too many for a walk to scan, and walks have too little use for them to sort them.
    TooManyForWalks(Arc<dyn SymbolTable>),
    Scanned(Arc<dyn SymbolTable>),
    Sorted {
        functions: Vec<Symbol>,
        markers: Vec<Symbol>,
    },
}

impl SymbolIndex {
    /// Costs nothing to make. It suits a module whose unwind tables leave few steps to analysis.
    pub(crate) fn scanned(table: &Arc<dyn SymbolTable>) -> Self {
        match table.entry_count() {
            ..=MAX_SCANNED => Self::Scanned(table.clone()),
            _ => Self::TooManyForWalks(table.clone()),
        }
    }

    /// Takes time and memory to make, but answers quickly, and also knows which code is Thumb.
    pub(crate) fn sorted(table: &dyn SymbolTable) -> Self {
        let mut functions = table.decode_all();
        let mut markers: Vec<_> = functions.extract_if(.., |s| s.range.is_empty()).collect();
        functions.sort_unstable_by_key(Symbol::sort_key);
        functions.dedup_by_key(|function| function.sort_key());
        functions.shrink_to_fit();
        markers.sort_by_key(Symbol::sort_key);
        Self::Sorted { functions, markers }
    }

    /// The function that holds `address`, if it can be found quickly.
    pub(crate) fn function_at(&self, address: u64) -> Option<Range<u64>> {
        Some(self.function(address)?.range)
    }

    /// Searches the symbols that [`function_at`](Self::function_at) leaves out.
    pub(crate) fn scan_the_rest(&self, address: u64) -> Option<Range<u64>> {
        let Self::TooManyForWalks(table) = self else { return None };
        Some(table.scan_for_function(address)?.range)
    }

    pub(crate) fn is_thumb(&self, address: u64) -> Option<bool> {
        let Self::Sorted { markers, .. } = self else { return None };
        match (last_at_or_below(markers, address), self.function(address)) {
            // A marker from before the function may belong to another object file, if the markers
            // of this function's own were stripped.
            (Some(marker), Some(function)) if marker.range.start < function.range.start => {
                function.is_thumb
            }
            (Some(marker), _) => marker.is_thumb,
            (None, function) => function?.is_thumb,
        }
    }

    fn function(&self, address: u64) -> Option<Symbol> {
        match self {
            Self::Empty | Self::TooManyForWalks(_) => None,
            Self::Scanned(table) => table.scan_for_function(address),
            Self::Sorted { functions, .. } => last_at_or_below(functions, address)
                .filter(|function| function.range.contains(&address))
                .cloned(),
        }
    }
}

fn last_at_or_below(symbols: &[Symbol], address: u64) -> Option<&Symbol> {
    symbols.get(symbols.partition_point(|symbol| symbol.range.start <= address).checked_sub(1)?)
}
